// An instruction as kernels call it, from Python or from C++. isa/definition.py makes one for each definition.
#pragma once

#include "machine/core.h"

namespace engine {

// One operand, as a kernel gave it.
struct Value {
    enum Kind { INTEGER, REAL, POINTER, OTHER } kind = OTHER;
    Wide integer = 0;
    double real = 0;
    Pointer pointer{};
    nb::object object{}; // what Python has for it, if anything yet

    Value() {} // NOLINT(modernize-use-equals-default): that would fill it with zeros first, which takes longer
    explicit Value(nb::handle given) { take(given); }

    void take(nb::handle given)
    {
        object = nb::borrow(given);
        if (const Pointer* found = Pointer::in(given)) {
            kind = POINTER, pointer = *found;
        } else if (PyFloat_CheckExact(given.ptr())) {
            kind = REAL, real = PyFloat_AS_DOUBLE(given.ptr());
        } else if (PyIndex_Check(given.ptr()) && index_of(given, integer)) {
            kind = INTEGER;
        }
    }

    nb::object boxed() const
    {
        if (object) return object;
        return kind == POINTER ? pointer.boxed() : kind == REAL ? nb::float_(real) : nb::cast(integer);
    }

    const Pointer& as_pointer(const char* name) const
    {
        if (kind != POINTER) REFUSE("not_a_pointer", name, boxed());
        return pointer;
    }

    // An integer that the hardware keeps in a field of limited width.
    template <typename T = int64_t>
    T field(const char* name, Wide most, Wide least = 0) const
    {
        if (kind != INTEGER || integer < least || integer > most) REFUSE("bad_field", name, boxed(), most, least);
        return static_cast<T>(integer);
    }
};

// Up to `MOST` of them on the stack. Room that is not used costs nothing.
template <size_t MOST>
class Values {
public:
    Values() {} // NOLINT(modernize-use-equals-default): that would be deleted
    Values(const Values&) = delete;
    ~Values() { std::destroy_n(values_, size_); }

    Value& add() { return *new (&values_[size_++]) Value; }
    const Value* data() const { return values_; }

private:
    union {
        Value values_[MOST];
    };
    size_t size_ = 0;
};

// The meaning of a compiled instruction. It checks its operands, and does or issues its work.
struct Body {
    static constexpr size_t MOST_OPERANDS = 10;

    size_t operands;
    std::function<void(Core&, const Value*)> run;
};

class Instruction {
public:
    nb::object issuing = nb::none();

    // `body` is a `Body`, or a Python function that takes the core and the operands.
    Instruction(nb::handle body, nb::handle bind, nb::handle check_chip, bool is_hardware, bool issues)
        : compiled_(nb::isinstance<Body>(body) ? &nb::cast<Body&>(body) : nullptr),
          body_(nb::borrow(body)),
          bind_(nb::borrow(bind)),
          check_chip_(nb::borrow(check_chip)),
          is_hardware_(is_hardware),
          issues_(issues)
    {
    }

    // From Python. `named` is a dictionary, or null.
    nb::object call(nb::handle operands, PyObject* named) const;
    // From C++. Only a query has a result.
    nb::object call(Core& core, const Value* operands, size_t count) const;

private:
    void begin(Core& core) const;
    nb::object run_python(nb::handle actor, nb::handle operands, PyObject* named) const;

    const Body* compiled_;
    nb::object body_;
    nb::object bind_;       // puts operands that were given by name in their places, or says what is wrong with them
    nb::object check_chip_; // None if all chips have the instruction
    bool is_hardware_, issues_;
};

} // namespace engine
