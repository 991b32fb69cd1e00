// Finds the operands that are misaligned, or reach outside their allocation. check/online/bounds.py says what follows.
#pragma once

#include "machine/core.h"

namespace engine {

class Bounds : public Monitor {
public:
    explicit Bounds(nb::handle owner) : owner_(owner) {}

    void local_operand(const char* name, const Operand& operand, int64_t alignment, int64_t limit) override
    {
        if (operand.start % alignment) REFUSE("misaligned", name, operand.buffer, operand.start, alignment);
        const bool is_in_memory = operand.start >= 0 && operand.end <= operand.memory->size;
        if (is_in_memory && (operand.start < operand.buffer.start() || operand.end > limit)) {
            owner_.attr("left_local_buffer")(name, Operand(operand), limit);
        }
    }

    void gm_operand(const char* name, const Buffer& buffer, Wide start, Wide end, int64_t alignment) override
    {
        if (start < buffer.start() || end > buffer.end() || buffer.is_freed()) {
            owner_.attr("left_gm_buffer")(name, buffer, start, end);
        }
        if (static_cast<int64_t>(start) % alignment) REFUSE("misaligned", name, buffer, start, alignment);
    }

private:
    nb::handle owner_;
};

} // namespace engine
