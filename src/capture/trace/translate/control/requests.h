/* What translated code asks for through shared memory. */
#pragma once

#include "capture/trace/translate/control/space.h"

/* Tells whether more requests are likely soon, which they are not after a full log. */
bool requests_serve_space(struct translated_space *space);
/* Does nothing unless the thread is asking. */
void requests_serve_thread(struct translated_thread *thread);

/* Empties a full cache and sends its threads on, if all have left it. */
void requests_try_emptying(struct translated_space *space);
