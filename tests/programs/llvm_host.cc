// usage: llvm_host orc|mcjit FILE.ll COUNT [plain]
// Compiles the module, prints entry(COUNT), and frees the engine. Says what a lookup of `entry`
// finds before and after that. With `plain` there is no listener.
#include <cstdio>
#include <cstdlib>

#include <llvm/ExecutionEngine/MCJIT.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/RTDyldObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/SectionMemoryManager.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>

#include <jitscope_llvm.hpp>

namespace
{

llvm::ExitOnError check("llvm_host: ");
jitscope *scope;

struct Job {
    std::unique_ptr<llvm::LLVMContext> context = std::make_unique<llvm::LLVMContext>();
    std::unique_ptr<llvm::Module> module;
    llvm::JITEventListener *listener = nullptr;
    long count = 0;
};

void show(const char *when, uint64_t address)
{
    jitscope_hit hit{};
    hit.size = sizeof hit;
    bool found = jitscope_lookup(scope, reinterpret_cast<const void *>(address), &hit) == 0;
    std::printf("%s: %s\n", when, found ? hit.name : "nothing");
}

uint64_t call(uint64_t entry, long count)
{
    std::printf("result: %ld\n", reinterpret_cast<long (*)(long)>(entry)(count));
    show("loaded", entry);
    return entry;
}

uint64_t run_orc(Job &job)
{
    // The arguments that are left unnamed differ between versions of LLVM.
    auto make_memory = [](auto &&...) { return std::make_unique<llvm::SectionMemoryManager>(); };
    auto make_layer = [&](llvm::orc::ExecutionSession &session, auto &&...) {
        auto layer = std::make_unique<llvm::orc::RTDyldObjectLinkingLayer>(session, make_memory);
        if (job.listener)
            layer->registerJITEventListener(*job.listener);
        return std::unique_ptr<llvm::orc::ObjectLayer>(std::move(layer));
    };
    auto jit = check(llvm::orc::LLJITBuilder().setObjectLinkingLayerCreator(make_layer).create());
    check(jit->addIRModule({std::move(job.module), std::move(job.context)}));
#if LLVM_VERSION_MAJOR >= 15
    return call(check(jit->lookup("entry")).getValue(), job.count);
#else
    return call(check(jit->lookup("entry")).getAddress(), job.count);
#endif
}

uint64_t run_mcjit(Job &job)
{
    std::unique_ptr<llvm::ExecutionEngine> engine(
        llvm::EngineBuilder(std::move(job.module)).create());
    if (job.listener)
        engine->RegisterJITEventListener(job.listener);
    return call(engine->getFunctionAddress("entry"), job.count);
}

} // namespace

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    Job job;
    job.count = std::atol(argv[3]);
    llvm::SMDiagnostic problem;
    job.module = llvm::parseIRFile(argv[2], problem, *job.context);
    if (!job.module) {
        problem.print(argv[0], llvm::errs());
        return 1;
    }

    bool plain = argc > 4;
    if (!plain)
        jitscope_open(nullptr, &scope);
    JitscopeListener listener(scope);
    job.listener = plain ? nullptr : &listener;
    show("freed", llvm::StringRef(argv[1]) == "orc" ? run_orc(job) : run_mcjit(job));
    return jitscope_close(scope) != 0;
}
