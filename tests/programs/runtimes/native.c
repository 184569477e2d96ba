/* The C between two Python frames. */
static volatile unsigned long sink;

__attribute__((noinline)) void native_leaf(void)
{
    for (int i = 0; i < 100000; i++)
        sink += 1;
}

void native_caller(void (*callback)(void))
{
    callback();
    native_leaf();
    sink += 1;
}
