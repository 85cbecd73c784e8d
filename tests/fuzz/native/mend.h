// Leads a refused call towards one that fits, by reading its error as a user would.
#pragma once

#include "call_plan.h"

namespace opsmith::fuzz {

/// Changes an argument that `error` names, mostly to what the error asks for. It knows no op.
void mend(CallPlan& plan, std::string_view error, Planner& planner);

}  // namespace opsmith::fuzz
