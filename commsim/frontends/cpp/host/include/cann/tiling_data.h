// Tiling data that is declared with BEGIN_TILING_DATA_DEF. The kernel gets a plain struct, which is written from it.
#pragma once

#include "ascendc/api_tilings.h"
#include "registry.h"

namespace commsim::host {

// Members are found by their distance from the start of their object, so that a copy of it works too.
struct TilingField {
    std::string type, name;
    size_t distance, bytes, alignment, count;
    bool is_struct;
};

struct TilingFields {
    explicit TilingFields(const char* name) : class_name(name) {}
    TilingFields(const TilingFields& other) : class_name(other.class_name), field_list(other.field_list) {}
    TilingFields& operator=(const TilingFields&) { return *this; } // each keeps its own buffer and owner

    size_t GetDataSize() const { return (Save(nullptr) + 7) / 8 * 8; }
    void SetDataPtr(void* buffer) { target = buffer; }
    const char* GetTilingClassName() const { return class_name; }
    void SaveToBuffer(void* buffer, size_t capacity) const
    {
        if (GetDataSize() <= capacity) Save(static_cast<char*>(buffer));
    }

    bool AddField(const char* type, const char* name, const void* member, size_t size, size_t count, bool is_struct)
    {
        const size_t distance = static_cast<const char*>(member) - Start();
        field_list.push_back(
            {type, name, distance, size * std::max<size_t>(count, 1), is_struct ? 8 : size, count, is_struct});
        return true;
    }

    void SetOwner(const TilingFields* owner) { owner_distance = Start() - owner->Start(); }

    // After SetDataPtr, the vendor's setters write straight into the buffer.
    void WriteThrough() const
    {
        if (target) Save(static_cast<char*>(target));
        if (owner_distance) reinterpret_cast<const TilingFields*>(Start() - owner_distance)->WriteThrough();
    }

    // The kernel's declarations: of the structs inside this one, and then its own.
    void Declare(std::vector<std::pair<std::string, std::string>>& declarations) const
    {
        std::string text;
        for (const TilingField& field : field_list) {
            if (field.is_struct) Inner(field).Declare(declarations);
            text += (field.is_struct ? std::string("alignas(8) ") + Inner(field).class_name : field.type) + " " +
                    field.name;
            text += field.count ? "[" + std::to_string(field.count) + "]; " : "; ";
        }
        declarations.emplace_back(class_name, text);
    }

private:
    const char* Start() const { return reinterpret_cast<const char*>(this); }
    const char* At(const TilingField& field) const { return Start() + field.distance; }
    const TilingFields& Inner(const TilingField& field) const
    {
        return *reinterpret_cast<const TilingFields*>(At(field));
    }

    // Lays the fields out as C does, and returns where the last one ends.
    size_t Save(char* buffer) const
    {
        size_t end = 0;
        for (const TilingField& field : field_list) {
            end += -end % field.alignment;
            if (buffer && field.is_struct) Inner(field).Save(buffer + end);
            else if (buffer) std::memcpy(buffer + end, At(field), field.bytes);
            end += field.is_struct ? Inner(field).GetDataSize() : field.bytes;
        }
        return end;
    }

    const char* class_name;
    std::vector<TilingField> field_list;
    void* target = nullptr;
    size_t owner_distance = 0;
};

using TilingMaker = TilingFields* (*)();

// By the operator's name, which a tiling key may follow after an underscore.
inline std::map<std::string, TilingMaker>& tiling_classes()
{
    static std::map<std::string, TilingMaker> all;
    return all;
}

} // namespace commsim::host

namespace optiling {
using TilingDef = commsim::host::TilingFields;
}

#define BEGIN_TILING_DATA_DEF(Name)                  \
    class Name : public ::optiling::TilingDef {      \
    public:                                          \
        Name() : ::optiling::TilingDef(#Name) {}     \
        explicit Name(void* buffer) : Name() { SetDataPtr(buffer); }

#define TILING_DATA_FIELD_DEF(Type, name)                                              \
    void set_##name(Type value) { name##_ = value, WriteThrough(); }                   \
    Type get_##name() const { return name##_; }                                        \
    Type name##_{};                                                                    \
    bool name##_is_listed = AddField(#Type, #name, &name##_, sizeof(Type), 0, false);

#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                                              \
    void set_##name(const Type* values) { std::copy_n(values, count, name##_), WriteThrough(); }  \
    Type* get_##name() { return name##_; }                                                        \
    Type name##_[count]{};                                                                        \
    bool name##_is_listed = AddField(#Type, #name, name##_, sizeof(Type), count, false);

#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) \
    Type name;                                   \
    bool name##_is_listed = (name.SetOwner(this), AddField(#Type, #name, &name, 0, 0, true));

#define END_TILING_DATA_DEF };

#define REGISTER_TILING_DATA_CLASS(Operator, Name)                             \
    static auto COMMSIM_UNIQUE = ::commsim::host::tiling_classes()[#Operator] = \
        []() -> ::optiling::TilingDef* { return new Name; };

namespace optiling {
#define COMMSIM_FIELD(name) TILING_DATA_FIELD_DEF(int32_t, name)
BEGIN_TILING_DATA_DEF(TCubeTiling) COMMSIM_CUBE_TILING(COMMSIM_FIELD) END_TILING_DATA_DEF
#undef COMMSIM_FIELD
} // namespace optiling
