// Prints the extension's sort key for each argument.
#include <cstdio>

#include "extension/support/cann_order.h"

int main(int count, char** arguments)
{
    for (int index = 1; index < count; ++index) {
        if (const auto key = opspec::cann::order(arguments[index])) {
            std::printf("%ld %ld %ld\n", (*key)[0], (*key)[1], (*key)[2]);
        } else {
            std::puts("none");
        }
    }
}
