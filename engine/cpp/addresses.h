// From the raw addresses of C++ back to pointers that know their allocation. frontends/cpp/addresses.py explains the
// addresses.
#pragma once

#include "machine/core.h"
#include "memory/arena.h"

#include <map>
#include <string>

namespace engine {

// What the cores of one launch have looked up. They all come to the same lines and the same buffers.
struct LookedUp {
    std::vector<int> sites; // by the runtime's number for a frame; UNKNOWN_SITE if none has asked
    std::map<Wide, Buffer> in_gm_by_end;
    Table<std::array<int64_t, 2>, std::pair<nb::object, nb::object>> names; // by site and space, which it keeps alive
};

// One core's view.
class Addresses {
public:
    static constexpr int OFFSET_BITS = 32;
    static constexpr int64_t MOST_ALLOCATIONS = 1024, NULL_PAGE = 4096;
    static constexpr int64_t BARE = 0; // in place of an allocation's number: a kernel's own pointer

    nb::handle self;
    const int64_t local_base;    // the address that stands for a bare offset of 0
    bool may_be_null = false;    // whether the kernel was given a null pointer, and has not called `get_imm`
    nb::list allocations;        // by their numbers; None for the first two
    std::vector<Buffer> exposed; // the tensors whose offsets the kernel has taken, the latest last

    // A library's device code expects a buffer at the addresses `aliased`, and it is `to_buffer` bytes from there.
    // `name_at` takes a site and a space, and gives an interned string.
    Addresses(nb::handle self, Core& core, const Ref<LookedUp>& met, nb::object name_at, int64_t local_base,
              Range aliased, int64_t to_buffer)
        : self(self),
          local_base(local_base),
          core_(core),
          met_(met),
          name_at_(std::move(name_at)),
          aliased_(aliased),
          to_buffer_(to_buffer)
    {
        allocations.append(nb::none()), allocations.append(nb::none());
    }

    // The address of a buffer. A negative `start` counts from the end, and a negative `size` takes the rest.
    Wide allocate(nb::handle space, Wide start, Wide size, bool is_static)
    {
        const nb::object name = name_in(space);
        const Ref<LocalMemory> memory = core_.memory(space);
        if (start < 0) start += memory->usable;
        if (size < 0) size = std::max<Wide>(memory->usable - start, 0);
        const Key key{reinterpret_cast<int64_t>(name.ptr()), reinterpret_cast<int64_t>(memory.get()),
                      static_cast<int64_t>(start), static_cast<int64_t>(start >> 64), static_cast<int64_t>(size)};
        auto found = numbers_.find(key);
        if (found == numbers_.end()) {
            const auto number = static_cast<int64_t>(allocations.size());
            if (number >= MOST_ALLOCATIONS) fail("too-many-local-buffers", "most"_a = MOST_ALLOCATIONS - 2);
            const nb::object buffer = core_.allocate(space, name, start, size, byte_type(), is_static).object();
            if (is_static && memory->space != "ub" && memory->space != "l1") buffer.attr("is_size_nominal") = true;
            allocations.append(buffer);
            found = numbers_.emplace(key, number).first;
        }
        return local_base + (Wide{found->second} << OFFSET_BITS) + start;
    }

    // `space` is where an address points that names none, as a bare offset does not.
    Pointer pointer(Wide address, nb::handle dtype, const std::string& space, bool is_load)
    {
        address = unmarked(address);
        const Wide number = number_of(address);
        if (number < 0 || number >= Wide{nb::len(allocations)}) return {in_gm(address), address, nb::borrow(dtype)};
        const Wide offset = address - local_base - (number << OFFSET_BITS);
        const nb::handle numbered = PyList_GET_ITEM(allocations.ptr(), static_cast<Py_ssize_t>(number));
        Buffer buffer = number == BARE       ? exposed_at(offset, space.empty() ? "ub" : space)
                        : numbered.is_none() ? Buffer()
                                             : Buffer(numbered);
        if (!buffer && number == BARE && space.empty() && offset >= 0 && offset < NULL_PAGE) {
            const nb::object null = self.attr(NAME("null"))(offset, is_load);
            if (!null.is_none()) buffer = nb::cast<Buffer>(null);
        }
        return {buffer ? buffer : all_of(space), offset, nb::borrow(dtype)};
    }

    // An instruction also takes a bare offset for a local operand, as the hardware does.
    Pointer operand(Wide address, nb::handle dtype, const std::string& space)
    {
        const bool is_offset = address < FIRST_ADDRESS / 2 && space != "gm";
        return pointer(is_offset ? address + local_base : address, dtype, space, false);
    }

    // Whether it is that of a tensor's element, whose access is to be synchronised automatically.
    bool is_element(Wide address) const
    {
        return number_of(address) >= MOST_ALLOCATIONS && number_of(address) < 2 * MOST_ALLOCATIONS &&
               !is_aliased(address);
    }

    Wide unmarked(Wide address) const
    {
        return is_aliased(address) ? address + to_buffer_
                                   : address - (is_element(address) ? MOST_ALLOCATIONS << OFFSET_BITS : 0);
    }

    Wide number_of(Wide address) const
    {
        return (address - local_base + (Wide{1} << (OFFSET_BITS - 1))) >> OFFSET_BITS;
    }

    void expose(const Buffer& tensor)
    {
        exposed.erase(std::remove(exposed.begin(), exposed.end(), tensor), exposed.end());
        exposed.push_back(tensor);
    }

private:
    using Key = std::array<int64_t, 5>; // a name, a memory, a start and a size

    bool is_aliased(Wide address) const { return aliased_.first <= address && address < aliased_.second; }

    nb::object name_in(nb::handle space)
    {
        const int site = core_.locate();
        const std::array<int64_t, 2> key{site, reinterpret_cast<int64_t>(space.ptr())};
        if (const auto found = met_->names.find(key); found != met_->names.end()) return found->second.first;
        return (met_->names[key] = {name_at_(site, space), nb::borrow(space)}).first;
    }

    Buffer exposed_at(Wide offset, std::string_view space) const
    {
        const auto holds = [&](const Buffer& each) {
            return each.start() <= offset && offset < each.end() && each.space() == space;
        };
        const auto found = std::find_if(exposed.rbegin(), exposed.rend(), holds);
        return found == exposed.rend() ? Buffer() : *found;
    }

    Buffer in_gm(Wide address)
    {
        const auto near = met_->in_gm_by_end.upper_bound(address);
        if (near != met_->in_gm_by_end.end() && near->second.start() <= address && !near->second.is_freed())
            return near->second;
        const auto found = nb::cast<Buffer>(self.attr(NAME("in_gm"))(address));
        if (found.id() >= 0) met_->in_gm_by_end[found.end()] = found;
        return found;
    }

    Buffer all_of(const std::string& space)
    {
        Buffer& whole = whole_[space];
        if (!whole) whole = nb::cast<Buffer>(self.attr(NAME("all_of"))(space.c_str()));
        return whole;
    }

    Core& core_;
    Ref<LookedUp> met_;
    nb::object name_at_;
    Range aliased_;
    int64_t to_buffer_;
    Table<Key, int64_t> numbers_;
    std::map<std::string, Buffer> whole_;
};

} // namespace engine
