#pragma once

#include "server/wire.h"

namespace candor::server {

// For a worker that has done nothing else, because the doctor makes copies of the process.
Survey take_survey(const SurveyOrder& order);

}  // namespace candor::server
