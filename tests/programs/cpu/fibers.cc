// A Boost.Context fiber.
#include "cpu/busy.h"

#include <boost/context/fiber.hpp>

namespace context = boost::context;

extern "C" {
FRAME void leaf()
{
    burn(200000);
}

FRAME void first(context::fiber *scheduler)
{
    for (;;) {
        leaf();
        *scheduler = std::move(*scheduler).resume();
    }
}

FRAME void fibers(long ms)
{
    context::fiber fiber([](context::fiber &&scheduler) {
        first(&scheduler);
        return std::move(scheduler);
    });
    FOR_MS(ms)
        fiber = std::move(fiber).resume();
}
}

SCENARIOS({"fibers", fibers})
