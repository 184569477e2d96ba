#include "../src/units.h"
#include <assert.h>

int main(void)
{
    assert(digits(1234) == 4);
    assert(kibibytes(-1) == 0 && kibibytes(1025) == 2); /* @second */
    return 0;
}
