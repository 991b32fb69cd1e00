// A C++ kernel's loads and stores through raw pointers.
//
// A hook announces an access, and the compiled code then makes it at the very same address, where this process has
// scratch memory. So a load's value is put there beforehand, and a store's value is collected at the next hook.
#pragma once

#include "check/hazards.h"
#include "cpp/addresses.h"
#include "cpp/scratch.h"
#include "machine/gm_port.h"
#include "waits/rereads.h"

namespace engine {

// Where a core is in its C++ kernel.
struct Position : Locator {
    nb::object sites;
    int64_t frame = 0; // the runtime's number for the call stack. It becomes a site only when one is needed
    KernelStack stack;

    Position(nb::object sites, const Ref<LookedUp>& met) : sites(std::move(sites)), met_(met) {}
    int site() override
    {
        std::vector<int>& known = met_->sites;
        const auto place = static_cast<size_t>(frame);
        if (place < known.size() && known[place] != UNKNOWN_SITE) return known[place];
        const int site = static_cast<int>(integer_of(checked(PyObject_GetItem(sites.ptr(), nb::int_(frame).ptr()))));
        if (place >= MOST_KEPT) return site;
        known.resize(std::max(known.size(), place + 1), UNKNOWN_SITE);
        return known[place] = site;
    }

private:
    static constexpr size_t MOST_KEPT = 1 << 16;

    Ref<LookedUp> met_;
};

// As `Access` in frontends/cpp/wire.py.
enum class AccessKind : int64_t { WORD = 1, VOLATILE, BYTES };

class Scalars {
public:
    int64_t stores = 0;

    Scalars(Core& core, Addresses& addresses, Position& position, Hazards& hazards, Arena& arena, nb::set contexts)
        : core_(core),
          addresses_(addresses),
          position_(position),
          hazards_(hazards),
          arena_(arena),
          contexts_(std::move(contexts)),
          rereads_(core, position.stack)
    {
    }

    void load(uint64_t address, int64_t size, AccessKind kind);
    void store(uint64_t address, int64_t size, AccessKind kind);
    // Carry out the store that the last hook announced, if any.
    void settle();
    // The bytes that a store is about to replace. One that cannot be made is refused here.
    std::string held(const Pointer& pointer, int64_t size, AccessKind kind);

private:
    struct Store {
        Pointer pointer;
        AccessKind kind;
        int64_t frame;
        uint8_t* scratch;
        std::string before; // what the scratch was given, so that a store of a bit-field leaves the rest as it is
        bool is_element, is_logged = false;

        bool has_changed() const { return std::memcmp(scratch, before.data(), before.size()); }
    };

    std::optional<Store> settle_before_load(const Pointer& source, int64_t size);
    void load_word(const Buffer& buffer, Wide address, int64_t size, AccessKind kind, uint8_t* to);
    void await_element(const Pointer& element, int64_t size, bool is_write);

    Core& core_;
    Addresses& addresses_;
    Position& position_;
    Hazards& hazards_;
    Arena& arena_;
    nb::set contexts_;
    Rereads rereads_;
    std::optional<Store> pending_;
};

} // namespace engine
