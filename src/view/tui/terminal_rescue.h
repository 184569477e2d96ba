/* Apart from terminal.h, whose curses declarations its callers have no use for. */
#pragma once

/* Puts an open terminal back as it was, for a program that is about to die. Allocates nothing. */
void terminal_rescue(void);
