// The chip's figures, under each of the vendor's three interfaces to them.
#pragma once

#include <cstdint>
#include <map>
#include <string>

enum class NpuArch : uint32_t {
    DAV_1001 = 1001, DAV_2002 = 2002, DAV_2201 = 2201, DAV_3002 = 3002, DAV_3510 = 3510, DAV_5102 = 5102,
    DAV_RESV = 0xFFFF,
};

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, RESERVED };

// Texts by section and key, as in the vendor's description of a chip. See requests.py for those that exist.
class PlatFormInfos {
public:
    using Section = std::map<std::string, std::string>;

    bool GetPlatformRes(const std::string& section, Section& values)
    {
        values = sections[section];
        return !values.empty();
    }
    bool GetPlatformRes(const std::string& section, const std::string& key, std::string& value)
    {
        if (!sections[section].count(key)) return false;
        value = sections[section][key];
        return true;
    }
    template <typename... Rest>
    bool GetPlatformResWithLock(const std::string& section, Rest&&... rest) { return GetPlatformRes(section, rest...); }

    uint32_t GetCoreNum() { return GetCoreNumByType("VectorCore"); }
    uint32_t GetCoreNumWithLock() { return GetCoreNum(); }
    uint32_t GetCoreNumByType(const std::string& type)
    {
        return Number("SoCInfo", type == "VectorCore" ? "vector_core_cnt" : "ai_core_cnt");
    }

    void GetLocalMemSize(LocalMemType memory, uint64_t& size)
    {
        const char* keys[] = {"l0_a_size", "l0_b_size", "l0_c_size",   "l1_size",
                              "l2_size",   "ub_size",   "memory_size", ""};
        const bool is_shared = memory == LocalMemType::L2 || memory == LocalMemType::HBM;
        size = Number(is_shared ? "SoCInfo" : "AICoreSpec", keys[static_cast<int>(memory)]);
    }

    uint64_t Number(const std::string& section, const std::string& key)
    {
        return sections[section].count(key) ? std::stoull(sections[section][key]) : 0;
    }

    std::map<std::string, Section> sections;
};

} // namespace fe

namespace commsim::host {
inline fe::PlatFormInfos platform;
inline std::map<std::string, uint32_t> group_sizes;
} // namespace commsim::host

namespace fe {

struct PlatformInfo {
    struct { std::string short_soc_version; } str_info;
    struct { uint32_t ai_core_cnt, vector_core_cnt; uint64_t memory_size, l2_size; } soc_info;
    struct { uint64_t l0_a_size, l0_b_size, l0_c_size, l1_size, ub_size, ubblock_size; } ai_core_spec;
};

struct OptionalInfo {
    std::string soc_version;
};

struct PlatformInfoManager {
    static PlatformInfoManager& Instance()
    {
        static PlatformInfoManager only;
        return only;
    }

    uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo& info, OptionalInfo& more)
    {
        PlatFormInfos& chip = commsim::host::platform;
        const auto soc = [&](const char* key) { return chip.Number("SoCInfo", key); };
        const auto core = [&](const char* key) { return chip.Number("AICoreSpec", key); };
        info = {{chip.sections["version"]["Short_SoC_version"]},
                {chip.GetCoreNumByType("AiCore"), chip.GetCoreNum(), soc("memory_size"), soc("l2_size")},
                {core("l0_a_size"), core("l0_b_size"), core("l0_c_size"), core("l1_size"), core("ub_size"), 32}};
        more = {chip.sections["version"]["SoC_version"]};
        return 0;
    }
};

} // namespace fe

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };
enum class SocVersion {
    ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND950, ASCEND910_55, ASCEND910_95 = ASCEND950, AS31XM1,
    ASCEND031, ASCEND035, ASCEND310, ASCEND610, ASCEND610Lite, ASCEND910_93, BS9SX1A, BS9SX2A, HI3796CV300CS,
    HI3796CV300ES, MC61AM21A, MC62, SD3403, KIRINX90, KIRIN9030, RESERVED_VERSION = 99999,
};
enum class ReservedSize { RESERVED_SIZE_8K, RESERVED_SIZE_16K, RESERVED_SIZE_32K };

class PlatformAscendC {
public:
    explicit PlatformAscendC(fe::PlatFormInfos* chip) : chip(chip) {}

    uint32_t GetCoreNum() const { return chip->GetCoreNum(); }
    uint32_t GetCoreNumAic() const { return chip->GetCoreNumByType("AiCore"); }
    uint32_t GetCoreNumAiv() const { return chip->GetCoreNumByType("VectorCore"); }
    uint32_t GetCoreNumVector() const { return 0; }
    uint32_t GetVecRegLen() const { return 256; }
    uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }
    NpuArch GetCurNpuArch() const { return NpuArch(chip->Number("version", "NpuArch")); }
    void ReserveLocalMemory(ReservedSize size) { reserved = 8192 << static_cast<int>(size); }

    // The vendor's says ASCEND910B on A3 too.
    SocVersion GetSocVersion() const
    {
        return GetCurNpuArch() == NpuArch::DAV_2201 ? SocVersion::ASCEND910B : SocVersion::ASCEND950;
    }

    // How many blocks hold `slices` pieces of work, when a block has several vector cores.
    uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cubes, uint32_t vectors) const
    {
        if (!cubes || cubes > vectors) return slices;
        const uint32_t ratio = vectors / cubes, blocks = (slices + ratio - 1) / ratio;
        return ratio == 2 && blocks > cubes ? 0 : blocks;
    }
    uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubes, uint32_t vectors) const
    {
        return CalcTschNumBlocks(slices, cubes, vectors);
    }

    // Before the 950, the last 256 bytes of UB and of L1 are the vendor's.
    void GetCoreMemSize(CoreMemType memory, uint64_t& size) const
    {
        if (memory >= CoreMemType::FB)
            size = chip->Number("AICoreSpec", memory == CoreMemType::FB ? "fb0_size" : "bt_size");
        else chip->GetLocalMemSize(static_cast<fe::LocalMemType>(memory), size);
        const bool is_shortened = memory == CoreMemType::UB || memory == CoreMemType::L1;
        if (is_shortened && GetSocVersion() == SocVersion::ASCEND910B) size -= 256;
        if (memory == CoreMemType::UB) size -= reserved;
    }
    void GetCoreMemBw(CoreMemType memory, uint64_t& bytesPerCycle) const; // commsim has no timing

private:
    fe::PlatFormInfos* chip;
    uint32_t reserved = 0;
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* = nullptr)
    {
        static PlatformAscendC only(&commsim::host::platform);
        return &only;
    }
};

} // namespace platform_ascendc
