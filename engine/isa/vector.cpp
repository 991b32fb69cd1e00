// The path that all element-wise instructions share. isa/vector/elementwise.py lays their operands out, once for each
// shape of call, and has their arithmetic and the rare cases.
#include "isa/conversions.h"
#include "isa/instruction.h"
#include "isa/ufunc_loops.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace engine {
namespace {

constexpr size_t MOST_POINTERS = 3;

// What follows from a call's mask, repeats, strides and types.
struct Plan {
    nb::tuple layouts, types;
    std::vector<Ref<Pattern>> patterns{}; // none if no lane is enabled
    bool is_dense = true, has_one_type = true;
    nb::object arithmetic{}; // the function and its last arguments, unless the core's settings change them
};

// One that has passed its checks.
struct Call {
    std::shared_ptr<Plan> plan;
    std::array<Operand, MOST_POINTERS> operands{};
    bool is_serial = false; // whether its repeats depend on one another

    Operands from(size_t first) const { return {operands.data() + first, plan->patterns.size() - first}; }
};

class Elementwise {
public:
    // `row` is Python's `Elementwise`. The two keep each other for the life of the process.
    Elementwise(nb::handle row, std::vector<std::string> names, bool reads_dst)
        : row_(nb::borrow(row)), names_(std::move(names)), first_source_(reads_dst ? 0 : 1)
    {
        if (names_.empty() || names_.size() > MOST_POINTERS) throw nb::value_error("wrong number of operands");
    }

    size_t pointers() const { return names_.size(); }

    // `steps` holds each operand's block stride, then each one's repeat stride.
    Call check(Core& core, const Value* pointers, const Value& repeat, const Value* const* steps)
    {
        Call call{plan_of(core, pointers, repeat, steps)};
        const Plan& plan = *call.plan;
        if (plan.patterns.empty()) return call;
        if (!steps[0]->integer) IMPORTED("isa.vector.element_types", "warn_of_zero_stride")(core.self, plan.layouts[0]);
        bool may_overlap = false;
        for (size_t each = 0; each < names_.size(); each++) {
            const Operand& target = call.operands[0];
            const Operand& operand = call.operands[each] =
                core.operand(names_[each].c_str(), pointers[each].pointer, plan.patterns[each]);
            const bool is_in_place =
                operand.start == target.start && plan.layouts[each].is(plan.layouts[0]) && !target.pattern->index;
            may_overlap |= each >= first_source_ && operand.is_near(target) && !is_in_place;
        }
        if (may_overlap) {
            const nb::object is_serial =
                row_.attr(NAME("check_overlaps"))(core.self, call.from(0).boxed(), plan.layouts, plan.types[0]);
            call.is_serial = nb::cast<bool>(is_serial);
        }
        return call;
    }

    void issue(Core& core, const Value* pointers, const Value& repeat, const Value* const* steps, nb::object scalars)
    {
        const Call call = check(core, pointers, repeat, steps);
        if (call.plan->patterns.empty()) return;
        const bool is_usual = !core.modes->has_own_arithmetic;
        nb::object arithmetic = is_usual ? call.plan->arithmetic : nb::object();
        if (!arithmetic) arithmetic = row_.attr(NAME("arithmetic"))(core.self, call.plan->types[0]);
        if (is_usual) call.plan->arithmetic = arithmetic;
        const nb::object function = arithmetic[0], last = scalars ? std::move(scalars) : arithmetic[1];
        core.issue(V, call.from(first_source_), call.operands[0], [=, &core](const Step& step) {
            const Operands sources = call.from(first_source_);
            const auto is_valid = [](const Operand& operand) { return operand.is_valid(); };
            if (call.plan->is_dense && !call.is_serial && std::all_of(sources.begin(), sources.end(), is_valid)) {
                compute(call, function, last);
            } else {
                row_.attr(NAME("compute"))(core.self, step, function, call.from(0).boxed(), call.plan->layouts,
                                           call.plan->types, call.is_serial, last);
            }
            return Ref<Source>();
        });
    }

    // In a tuple, converted to the type of the operand `typed`. Kernels give the same few again and again.
    nb::object scalar(const Value& value, const Value* pointers, size_t typed)
    {
        const nb::object& dtype = pointers[typed].as_pointer(names_[typed].c_str()).dtype;
        const auto convert = [&] {
            return nb::make_tuple(IMPORTED("isa.vector.element_types", "scalar_of")(value.boxed(), dtype));
        };
        if (value.kind > Value::REAL) return convert();
        ScalarKey key{value.kind, reinterpret_cast<int64_t>(dtype.ptr()), static_cast<int64_t>(value.integer),
                      static_cast<int64_t>(value.integer >> 64)};
        if (value.kind == Value::REAL) std::memcpy(&key[2], &value.real, sizeof value.real);
        if (const auto found = scalars_.find(key); found != scalars_.end()) return found->second.first;
        nb::object converted = convert();
        if (scalars_.size() == MOST_PLANS) scalars_.clear();
        scalars_[key] = {converted, dtype};
        return converted;
    }

private:
    static constexpr size_t MOST_PLANS = 1024;
    using Key = std::array<int64_t, 4 + 3 * MOST_POINTERS>;
    using ScalarKey = std::array<int64_t, 4>;

    std::shared_ptr<Plan> plan_of(Core& core, const Value* pointers, const Value& repeat, const Value* const* steps)
    {
        const size_t count = names_.size();
        const Mask mask = core.mask_in_use(true);
        const auto keyed = [](const Value& value) {
            return value.kind == Value::INTEGER && !(value.integer >> 32) ? static_cast<int64_t>(value.integer) : -1;
        };
        Key key{static_cast<int64_t>(mask.low), static_cast<int64_t>(mask.high), 2 * mask.counts + core.is_950,
                keyed(repeat)};
        for (size_t each = 0; each < count; each++) {
            key[4 + 3 * each] = reinterpret_cast<int64_t>(pointers[each].as_pointer(names_[each].c_str()).dtype.ptr());
            key[5 + 3 * each] = keyed(*steps[each]), key[6 + 3 * each] = keyed(*steps[count + each]);
        }
        if (const auto found = plans_.find(key); found != plans_.end()) return found->second;
        nb::list strides, types;
        for (size_t each = 0; each < 2 * count; each++) strides.append(steps[each]->boxed());
        for (size_t each = 0; each < count; each++) types.append(pointers[each].pointer.dtype);
        const nb::tuple layouts(row_.attr(NAME("plan"))(core.is_950, mask.boxed(), repeat.boxed(), strides, types));
        const auto plan = std::make_shared<Plan>(Plan{layouts, nb::tuple(types)});
        for (size_t each = 0; each < layouts.size(); each++) {
            plan->is_dense &= plan->patterns.emplace_back(nb::object(layouts[each].attr(NAME("pattern"))))->is_dense;
            plan->has_one_type &= plan->types[each].is(plan->types[0]);
        }
        if (plans_.size() == MOST_PLANS) plans_.clear();
        return plans_[key] = plan;
    }

    // A compiled conversion or NumPy's own loop writes its result in place.
    void compute(const Call& call, nb::handle function, nb::handle last) const
    {
        const Plan& plan = *call.plan;
        const Operand& target = call.operands[0];
        const Operands sources = call.from(first_source_);
        if (const Operand& source = call.operands[1]; converts(function, source, target)) {
            nb::inst_ptr<Conversion>(function)->run(source.bytes(), target.bytes(), target.pattern->elements);
            return target.mark(nb::none());
        }
        if (plan.has_one_type && run_ufunc_loop(function, plan.types[0], sources, nb::borrow<nb::tuple>(last), target))
            return target.mark(nb::none());
        nb::list arguments;
        for (size_t each = first_source_; each < names_.size(); each++)
            arguments.append(call.operands[each].get(plan.types[each]));
        target.put(function(*arguments, *last), nb::none());
    }

    static bool converts(nb::handle function, const Operand& source, const Operand& target)
    {
        static const nb::handle type = nb::type<Conversion>();
        if (!function.type().is(type) || !source.pattern || source.is_near(target)) return false;
        const Conversion& conversion = *nb::inst_ptr<Conversion>(function);
        const int64_t count = target.pattern->elements;
        const bool is_aligned = !(source.start % conversion.from_bytes) && !(target.start % conversion.to_bytes);
        return is_aligned && source.pattern->span == count * conversion.from_bytes &&
               target.pattern->span == count * conversion.to_bytes;
    }

    nb::object row_;
    std::vector<std::string> names_;
    size_t first_source_;
    Table<Key, std::shared_ptr<Plan>> plans_;
    Table<ScalarKey, std::pair<nb::object, nb::object>> scalars_; // each with its type, whose address is in the key
};

// The operands are the pointers, a scalar if there is one, the repeats, the block strides and the repeat strides.
// A fill also takes the strides of a source that it does not have.
Body body_of(const Ref<Elementwise>& row, bool has_scalar)
{
    const size_t count = row->pointers(), strides = std::max<size_t>(count, 2), repeat = count + has_scalar;
    const auto run = [=](Core& core, const Value* operands) {
        std::array<const Value*, 2 * MOST_POINTERS> steps{};
        for (size_t each = 0; each < count; each++) {
            steps[each] = &operands[repeat + 1 + each], steps[count + each] = steps[each] + strides;
        }
        nb::object scalars = has_scalar ? row->scalar(operands[count], operands, count - 1) : nb::object();
        row->issue(core, operands, operands[repeat], steps.data(), std::move(scalars));
    };
    return {repeat + 1 + 2 * strides, run};
}

// The operands of a call from an instruction that is defined in Python.
struct Given {
    Values<MOST_POINTERS> pointers;
    Values<2 * MOST_POINTERS> strides;
    std::array<const Value*, 2 * MOST_POINTERS> steps{};

    Given(const Elementwise& row, const nb::tuple& given_pointers, const nb::tuple& given_steps)
    {
        if (given_pointers.size() != row.pointers() || given_steps.size() != 2 * row.pointers()) {
            throw nb::type_error("wrong number of operands");
        }
        for (const nb::handle each : given_pointers) pointers.add().take(each);
        for (const nb::handle each : given_steps) strides.add().take(each);
        for (size_t each = 0; each < given_steps.size(); each++) steps[each] = strides.data() + each;
    }
};

} // namespace

void bind_vector(nb::module_& module)
{
    nb::class_<Elementwise>(module, "Elementwise")
        .def(nb::init<nb::handle, std::vector<std::string>, bool>())
        .def("body", &body_of)
        .def(
            "issue",
            [](Elementwise& row, Core& core, const nb::tuple& pointers, nb::handle repeat, const nb::tuple& steps,
               const nb::tuple& scalars) {
                const Given given(row, pointers, steps);
                row.issue(core, given.pointers.data(), Value(repeat), given.steps.data(),
                          scalars.size() ? nb::object(scalars) : nb::object());
            },
            "core"_a, "pointers"_a, "repeat"_a.none(), "steps"_a, "scalars"_a = nb::tuple())
        .def(
            "check",
            [](Elementwise& row, Core& core, const nb::tuple& pointers, nb::handle repeat, const nb::tuple& steps) {
                const Given given(row, pointers, steps);
                const Call call = row.check(core, given.pointers.data(), Value(repeat), given.steps.data());
                return nb::make_tuple(call.from(0).boxed(), call.plan->layouts);
            },
            "core"_a, "pointers"_a, "repeat"_a.none(), "steps"_a);
}

} // namespace engine
