// Reports the code of LLVM's ORC and MCJIT engines to jitscope. Needs C++14 and LLVM 14 or later.
// SPDX-License-Identifier: MIT
//
//     JitscopeListener listener(scope);
//     layer.registerJITEventListener(listener);      // ORC's RTDyldObjectLinkingLayer
//     engine->RegisterJITEventListener(&listener);   // MCJIT
//
// The listener must outlive the engine, and the scope the listener. Any thread may compile.
#ifndef JITSCOPE_LLVM_HPP
#define JITSCOPE_LLVM_HPP

#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/ExecutionEngine/JITEventListener.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Object/SymbolSize.h>

#include <jitscope.h>

// Not part of the interface.
namespace jitscope_llvm_detail
{

using Loaded = llvm::RuntimeDyld::LoadedObjectInfo;
using llvm::object::ObjectFile;
using llvm::object::SectionRef;
using llvm::object::SymbolRef;

struct Function {
    llvm::object::SectionedAddress start;
    uint64_t length = 0;
    std::string name;
    std::string file;
    uint32_t line = 0;
    std::unique_ptr<jitscope_notes, void (*)(jitscope_notes *)> notes{nullptr, nullptr};
};

// An error that nobody consumes would abort the host.
template <typename T> T value_or(llvm::Expected<T> result, T fallback)
{
    if (result)
        return *result;
    llvm::consumeError(result.takeError());
    return fallback;
}

// The address is 0 if the symbol is not in a loaded section of this object.
inline llvm::object::SectionedAddress locate(const SymbolRef &symbol, const Loaded &loaded)
{
    auto none = symbol.getObject()->section_end();
    auto section = value_or(symbol.getSection(), none);
    uint64_t base = section == none ? 0 : loaded.getSectionLoadAddress(*section);
    if (base == 0)
        return {};
    uint64_t offset = value_or(symbol.getAddress(), section->getAddress()) - section->getAddress();
    return {base + offset, section->getIndex()};
}

inline std::vector<Function> find_functions(const ObjectFile &object, const Loaded &loaded)
{
    std::vector<Function> functions;
    for (const auto &sized : llvm::object::computeSymbolSizes(object)) {
        const SymbolRef &symbol = sized.first;
        if (value_or(symbol.getType(), SymbolRef::ST_Unknown) != SymbolRef::ST_Function)
            continue;
        Function function;
        function.start = locate(symbol, loaded);
        function.length = sized.second;
        function.name = llvm::demangle(value_or(symbol.getName(), llvm::StringRef()).str());
        if (function.start.Address != 0 && function.length != 0)
            functions.push_back(std::move(function));
    }
    return functions;
}

// ---- Lines ----

inline const char *known(const std::string &text)
{
    return text == llvm::DILineInfo::BadString ? "" : text.c_str();
}

// The calls declared so far, by parent, name, line and column.
using Calls = std::map<std::tuple<uint32_t, std::string, uint32_t, uint32_t>, uint32_t>;

// Gives the innermost call. Frame 0 is the innermost, and a call's position is in its caller's.
inline uint32_t note_calls(jitscope_notes *notes, const llvm::DIInliningInfo &stack, Calls &calls)
{
    uint32_t parent = 0;
    for (uint32_t depth = stack.getNumberOfFrames(); depth > 1; depth--) {
        const llvm::DILineInfo &site = stack.getFrame(depth - 1);
        const std::string &callee = stack.getFrame(depth - 2).FunctionName;
        uint32_t &call = calls[std::make_tuple(parent, callee, site.Line, site.Column)];
        if (call == 0)
            call = jitscope_notes_call(notes, parent, llvm::demangle(callee).c_str(),
                                       known(site.FileName), site.Line, site.Column);
        parent = call;
    }
    return parent;
}

inline void note_lines(jitscope *scope, llvm::DWARFContext &dwarf, Function &function)
{
    using Wanted = llvm::DILineInfoSpecifier;
    const Wanted wanted(Wanted::FileLineInfoKind::AbsoluteFilePath, llvm::DINameKind::LinkageName);
    auto rows = dwarf.getLineInfoForAddressRange(function.start, function.length, wanted);
    if (rows.empty())
        return;
    function.notes = {jitscope_notes_new(scope),
                      [](jitscope_notes *notes) { jitscope_notes_free(notes); }};
    jitscope_notes *notes = function.notes.get();
    Calls calls;
    for (const auto &row : rows) {
        uint64_t offset = row.first - function.start.Address;
        if (offset >= function.length)
            continue;
        const llvm::DILineInfo &place = row.second;
        jitscope_notes_line(notes, offset, known(place.FileName), place.Line, place.Column);
        auto stack =
            dwarf.getInliningInfoForAddress({row.first, function.start.SectionIndex}, wanted);
        jitscope_notes_inlined(notes, offset, note_calls(notes, stack, calls));
        if (function.line == 0 && stack.getNumberOfFrames() > 0) {
            const llvm::DILineInfo &outermost = stack.getFrame(stack.getNumberOfFrames() - 1);
            function.file = known(outermost.FileName);
            function.line = outermost.StartLine;
        }
    }
}

inline bool has_lines(const ObjectFile &object)
{
    for (const SectionRef &section : object.sections())
        if (value_or(section.getName(), llvm::StringRef()) == ".debug_line")
            return true;
    return false;
}

inline void add_lines(jitscope *scope, const ObjectFile &object, const Loaded &loaded,
                      std::vector<Function> &functions)
{
    // In this copy of the object, sections have the addresses at which they were loaded.
    auto placed = loaded.getObjectForDebug(object);
    if (!placed.getBinary())
        return;
    auto ignore = [](llvm::Error error) { llvm::consumeError(std::move(error)); };
    auto dwarf = llvm::DWARFContext::create(*placed.getBinary(),
                                            llvm::DWARFContext::ProcessDebugRelocations::Process,
                                            nullptr, "", ignore, ignore);
    for (Function &function : functions)
        note_lines(scope, *dwarf, function);
}

// ---- Frames ----

// Fills in a relative pointer of a table that will lie at `address`.
inline bool relocate(std::vector<char> &table, uint64_t address,
                     const llvm::object::ELFRelocationRef &relocation, const Loaded &loaded)
{
    const ObjectFile &object = *relocation.getObject();
    bool x64 = object.getArch() == llvm::Triple::x86_64;
    uint64_t wide = x64 ? +llvm::ELF::R_X86_64_PC64 : +llvm::ELF::R_AARCH64_PREL64;
    uint64_t narrow = x64 ? +llvm::ELF::R_X86_64_PC32 : +llvm::ELF::R_AARCH64_PREL32;
    uint64_t offset = relocation.getOffset(), type = relocation.getType();
    size_t size = type == wide ? 8 : 4;
    if ((type != wide && type != narrow) || relocation.getSymbol() == object.symbol_end() ||
        offset + size > table.size())
        return false;
    uint64_t target = locate(*relocation.getSymbol(), loaded).Address;
    auto addend = static_cast<uint64_t>(value_or(relocation.getAddend(), int64_t{0}));
    auto distance = static_cast<int64_t>(target + addend - (address + offset));
    std::memcpy(&table[offset], &distance, size); // both CPUs are little-endian
    return target != 0 && (type == wide || distance == static_cast<int32_t>(distance));
}

struct EhFrame {
    llvm::StringRef bytes;
    uint64_t address;
};

// ORC announces an object after relocating it. MCJIT does so before, and then `copy` is used.
inline EhFrame relocated_table(const SectionRef &section, const Loaded &loaded,
                               std::vector<char> &copy)
{
    auto address = static_cast<uintptr_t>(loaded.getSectionLoadAddress(section));
    if (address == 0)
        return {};
    llvm::StringRef original = value_or(section.getContents(), llvm::StringRef());
    llvm::StringRef in_memory(reinterpret_cast<const char *>(address), original.size());
    if (in_memory != original)
        return {in_memory, address};

    copy.assign(original.begin(), original.end());
    const ObjectFile &object = *section.getObject();
    for (const SectionRef &other : object.sections()) {
        auto target = value_or(other.getRelocatedSection(), object.section_end());
        if (target == object.section_end() || !(*target == section))
            continue;
        for (const auto &relocation : other.relocations())
            if (!relocate(copy, address, relocation, loaded))
                return {};
    }
    return {{copy.data(), copy.size()}, address};
}

inline EhFrame find_eh_frame(const ObjectFile &object, const Loaded &loaded,
                             std::vector<char> &copy)
{
    for (const SectionRef &section : object.sections())
        if (object.isELF() && value_or(section.getName(), llvm::StringRef()) == ".eh_frame")
            return relocated_table(section, loaded, copy);
    return {};
}

inline jitscope_code describe(const Function &function, const char *tier, const EhFrame &eh_frame)
{
    jitscope_code code{};
    code.size = sizeof code;
    code.start = function.start.Address;
    code.length = function.length;
    code.name = function.name.c_str();
    code.tier = tier;
    code.file = function.file.empty() ? nullptr : function.file.c_str();
    code.line = function.line;
    code.notes = function.notes.get();
    code.eh_frame = eh_frame.bytes.data();
    code.eh_frame_address = eh_frame.address;
    code.eh_frame_size = static_cast<uint32_t>(eh_frame.bytes.size());
    return code;
}

} // namespace jitscope_llvm_detail

class JitscopeListener : public llvm::JITEventListener
{
  public:
    // A NULL scope ignores everything. Give each engine a listener of its own to tell tiers apart.
    explicit JitscopeListener(jitscope *scope, std::string tier = "LLVM")
        : scope_(scope), tier_(std::move(tier))
    {
    }

    void notifyObjectLoaded(ObjectKey key, const llvm::object::ObjectFile &object,
                            const llvm::RuntimeDyld::LoadedObjectInfo &loaded) override
    {
        namespace detail = jitscope_llvm_detail;
        if (!scope_)
            return;
        std::vector<detail::Function> functions = detail::find_functions(object, loaded);
        uint32_t wants = jitscope_wants(scope_);
        if ((wants & JITSCOPE_LINES) && detail::has_lines(object))
            detail::add_lines(scope_, object, loaded, functions);
        std::vector<char> copy;
        detail::EhFrame eh_frame{};
        if (wants & JITSCOPE_FRAMES)
            eh_frame = detail::find_eh_frame(object, loaded, copy);

        std::vector<jitscope_code> codes;
        std::vector<uintptr_t> starts;
        for (const detail::Function &function : functions) {
            codes.push_back(detail::describe(function, tier_.c_str(), eh_frame));
            starts.push_back(static_cast<uintptr_t>(function.start.Address));
        }
        jitscope_add_batch(scope_, codes.data(), codes.size());
        std::lock_guard<std::mutex> guard(lock_);
        objects_[key] = std::move(starts);
    }

    void notifyFreeingObject(ObjectKey key) override
    {
        std::vector<uintptr_t> starts;
        {
            std::lock_guard<std::mutex> guard(lock_);
            starts.swap(objects_[key]);
            objects_.erase(key);
        }
        for (uintptr_t start : starts)
            jitscope_remove(scope_, reinterpret_cast<const void *>(start), 0);
    }

  private:
    jitscope *scope_;
    std::string tier_;
    std::mutex lock_;
    std::map<ObjectKey, std::vector<uintptr_t>> objects_; // where their functions start
};

#endif
