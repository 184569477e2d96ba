/* Built as a shared library, each call goes through the PLT. */
int first_import(void);
int second_import(void);

int calls_out(void)
{
    return first_import() + second_import();
}
