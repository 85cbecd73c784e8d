// The least library that load_library takes. A generated one would take far longer to compile.
#include <opsmith/dispatch/call.h>

namespace {

constexpr opsmith::Parameter kResult{.type = opsmith::BaseType::Int};

constexpr opsmith::Op kAnswer{
    .library = "loaded",
    .name = "answer",
    .results = {&kResult, 1},
    .body = opsmith::Body::AnyBackend,
    .boxed_adapter = [](const opsmith::detail::Call& call) { call.results[0] = 42; }};

constexpr const opsmith::Op* kOps[] = {&kAnswer};
constexpr opsmith::Library kLibrary{.name = "loaded", .ops = {kOps, 1}};

}  // namespace

extern "C" OPSMITH_API const opsmith::Library* opsmith_library_v1() { return &kLibrary; }
