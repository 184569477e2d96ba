#include "view/tui/terminal.h"

#include "view/tui/terminal_rescue.h"
#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <termios.h>

static const int fatal_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP, SIGABRT,
                                    SIGBUS,  SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE,
                                    SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS};

/* What a signal handler needs to leave the full screen, since it may not call curses. */
static struct {
    volatile sig_atomic_t descriptor; /* -1 while no terminal is open */
    struct termios modes;
    char sequence[256];
} rescue = {.descriptor = -1};

void terminal_rescue(void)
{
    if (rescue.descriptor < 0)
        return;
    tcsetattr(rescue.descriptor, TCSANOW, &rescue.modes);
    (void)!write(rescue.descriptor, rescue.sequence, strlen(rescue.sequence));
}

static void rescue_and_die(int number)
{
    terminal_rescue();
    signal(number, SIG_DFL);
    raise(number);
}

/* Signals that someone else handles or ignores are left to them. */
static void replace_handlers(sighandler_t old, sighandler_t new)
{
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        struct sigaction action;
        if (!sigaction(fatal_signals[i], NULL, &action) && action.sa_handler == old)
            signal(fatal_signals[i], new);
    }
}

static void prepare_rescue_sequence(void)
{
    static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    size_t used = 0;
    for (size_t i = 0; i < COUNT_OF(capabilities); i++) {
        const char *sequence = tigetstr(capabilities[i]);
        size_t length = sequence ? strcspn(sequence, "$") : 0; /* $<2> asks for a delay */
        if (length && used + length < sizeof(rescue.sequence)) {
            memcpy(rescue.sequence + used, sequence, length);
            used += length;
        }
    }
    rescue.sequence[used] = '\0';
}

/* Colours come as text and background, -1 being the terminal's own. Scales run between blue and
 * orange, for the colour-blind. */
static const struct look {
    short rich[2], basic[2]; /* with 256 colours, and with 8 */
    attr_t with_colour, without_colour;
} looks[PAINT_COUNT] = {
    [PAINT_PLAIN] = {{-1, -1}, {-1, -1}, A_NORMAL, A_NORMAL},
    [PAINT_DIM] = {{244, -1}, {-1, -1}, A_NORMAL, A_DIM},
    [PAINT_BOLD] = {{-1, -1}, {-1, -1}, A_BOLD, A_BOLD},
    [PAINT_BAR] = {{252, 237}, {COLOR_WHITE, COLOR_BLUE}, A_NORMAL, A_REVERSE},
    [PAINT_BAR_KEY] = {{215, 237}, {COLOR_YELLOW, COLOR_BLUE}, A_BOLD, A_REVERSE | A_BOLD},
    [PAINT_HEADING] = {{252, 235}, {-1, -1}, A_BOLD, A_BOLD},
    [PAINT_SELECTED] = {{231, 25}, {COLOR_BLACK, COLOR_CYAN}, A_NORMAL, A_REVERSE},
    [PAINT_MATCH] = {{16, 227}, {COLOR_BLACK, COLOR_GREEN}, A_NORMAL, A_BOLD | A_UNDERLINE},
    [PAINT_WARM] = {{172, -1}, {COLOR_YELLOW, -1}, A_NORMAL, A_NORMAL},
    [PAINT_HOT] = {{202, -1}, {COLOR_RED, -1}, A_BOLD, A_BOLD},
    [PAINT_WARNING] = {{16, 215}, {COLOR_BLACK, COLOR_YELLOW}, A_NORMAL, A_BOLD},
    [PAINT_ACCENT] = {{32, -1}, {COLOR_CYAN, -1}, A_NORMAL, A_NORMAL},
    [PAINT_RUNNING] = {{214, -1}, {COLOR_YELLOW, -1}, A_NORMAL, A_BOLD},
    [PAINT_RUNNABLE] = {{169, -1}, {COLOR_MAGENTA, -1}, A_NORMAL, A_NORMAL},
    [PAINT_BLOCKED] = {{32, -1}, {COLOR_BLUE, -1}, A_NORMAL, A_DIM},
    [PAINT_BOX_PROGRAM] = {{16, 215}, {COLOR_BLACK, COLOR_YELLOW}, A_NORMAL, A_NORMAL},
    [PAINT_BOX_PROGRAM + 1] = {{16, 222}, {COLOR_BLACK, COLOR_YELLOW}, A_NORMAL, A_NORMAL},
    [PAINT_BOX_LIBRARY] = {{16, 117}, {COLOR_WHITE, COLOR_BLUE}, A_NORMAL, A_NORMAL},
    [PAINT_BOX_LIBRARY + 1] = {{16, 153}, {COLOR_WHITE, COLOR_BLUE}, A_NORMAL, A_NORMAL},
    [PAINT_BOX_KERNEL] = {{16, 175}, {COLOR_WHITE, COLOR_MAGENTA}, A_NORMAL, A_NORMAL},
    [PAINT_BOX_KERNEL + 1] = {{16, 182}, {COLOR_WHITE, COLOR_MAGENTA}, A_NORMAL, A_NORMAL},
    [PAINT_BOX_QUIET] = {{16, 247}, {COLOR_BLACK, COLOR_WHITE}, A_NORMAL, A_DIM},
    [PAINT_BOX_QUIET + 1] = {{16, 250}, {COLOR_BLACK, COLOR_WHITE}, A_NORMAL, A_DIM},
};

static void choose_paints(struct terminal *terminal)
{
    const char *no_colour = getenv("NO_COLOR");
    terminal->colour = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
                       use_default_colors() == OK;
    for (int paint = 0; paint < PAINT_COUNT; paint++) {
        const struct look *look = &looks[paint];
        const short *colours = COLORS >= 256 ? look->rich : look->basic;
        terminal->paints[paint] = look->without_colour;
        if (terminal->colour && (colours[0] >= 0 || colours[1] >= 0) &&
            init_pair((short)paint, colours[0], colours[1]) == OK)
            terminal->paints[paint] = look->with_colour | (attr_t)COLOR_PAIR(paint);
    }
}

struct error *terminal_find_device(int *device)
{
    /* Not standard input, which may be carrying the recording. */
    *device = open("/dev/tty", O_RDWR | O_CLOEXEC);
    return *device < 0 ? error_errno(errno, "cannot open the terminal") : NULL;
}

struct error *terminal_open(struct terminal *terminal, int device)
{
    *terminal = (struct terminal){.device = fdopen(fcntl(device, F_DUPFD_CLOEXEC, 0), "r+")};
    if (!terminal->device)
        return error_errno(errno, "cannot open the terminal");
    setlocale(LC_CTYPE, "");
    terminal->unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;

    if (!tcgetattr(fileno(terminal->device), &rescue.modes))
        rescue.descriptor = fileno(terminal->device);
    replace_handlers(SIG_DFL, rescue_and_die);

    terminal->screen = newterm(NULL, terminal->device, terminal->device);
    if (!terminal->screen || !tigetstr("cup")) {
        const char *name = getenv("TERM");
        terminal_close(terminal);
        return error_remedy(error_create("cannot draw on a terminal of type '%s'", name ?: ""),
                            "set TERM to one that this machine knows, such as xterm-256color");
    }
    prepare_rescue_sequence();
    choose_paints(terminal);
    cbreak();
    noecho();
    keypad(stdscr, true);
    set_escdelay(25);
    curs_set(0);
    return NULL;
}

void terminal_close(struct terminal *terminal)
{
    if (!terminal->device)
        return;
    if (terminal->screen) {
        endwin();
        delscreen(terminal->screen);
    }
    rescue.descriptor = -1;
    replace_handlers(rescue_and_die, SIG_DFL);
    fclose(terminal->device);
    *terminal = (struct terminal){0};
}

int terminal_read_key(struct terminal *terminal, int milliseconds)
{
    wint_t key;
    timeout(milliseconds);
    int kind = get_wch(&key);
    if (kind == ERR) {
        struct pollfd device = {.fd = fileno(terminal->device)};
        return poll(&device, 1, 0) > 0 ? KEY_CLOSED : KEY_NONE;
    }
    if (kind == KEY_CODE_YES)
        return key == KEY_ENTER ? KEY_RETURN : key == KEY_BACKSPACE ? KEY_ERASE : KEY_OF((int)key);
    if (key == KEY_CONTROL('l'))
        clearok(curscr, true);
    return key == '\r' ? KEY_RETURN : key == '\b' ? KEY_ERASE : (int)key;
}

int terminal_arrow_of(int key)
{
    static const int pairs[][2] = {
        {'h', KEY_LEFT},
        {'j', KEY_DOWN},
        {'k', KEY_UP},
        {'l', KEY_RIGHT},
        {'g', KEY_HOME},
        {'G', KEY_END},
        {KEY_CONTROL('f'), KEY_NPAGE},
        {KEY_CONTROL('d'), KEY_NPAGE},
        {KEY_CONTROL('b'), KEY_PPAGE},
        {KEY_CONTROL('u'), KEY_PPAGE},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (pairs[i][0] == key)
            return KEY_OF(pairs[i][1]);
    }
    return key;
}
