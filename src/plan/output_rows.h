#pragma once

#include "plan/plan.h"

namespace candor {

// Makes a plan compute its outputs for output rows only. Rows are independent after the last op that uses a cache or a
// state, so the selection happens there, which spares a prompt its last feed-forward block as well as its logits.
Plan narrow_to_output_rows(Plan plan);

}  // namespace candor
