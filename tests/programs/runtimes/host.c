/* A program that embeds Python's shared library. */
int Py_BytesMain(int count, char **arguments);

static volatile int status;

__attribute__((noinline)) static void run_script(int count, char **arguments)
{
    status = Py_BytesMain(count, arguments);
}

int main(int count, char **arguments)
{
    run_script(count, arguments);
    return status;
}
