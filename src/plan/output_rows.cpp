#include "plan/output_rows.h"

#include <algorithm>
#include <map>

namespace candor {

Plan narrow_to_output_rows(Plan plan) {
  const auto needs_all_rows = [](const Op& op) {
    const Operands used = operands(op);
    return used.cache || used.state || std::holds_alternative<op::Embed>(op) ||
           std::holds_alternative<op::SelectRows>(op);
  };
  const auto tail_start = std::find_if(plan.ops.rbegin(), plan.ops.rend(), needs_all_rows).base();
  std::vector<Op> tail(tail_start, plan.ops.end());
  plan.ops.erase(tail_start, plan.ops.end());

  std::map<ValueId, ValueId> selected;
  const auto narrow = [&](ValueId& value) {
    if (plan.values[value].rows == Rows::output) return;
    if (!selected.contains(value)) {
      selected[value] = plan.values.add({.rows = Rows::output, .width = plan.values[value].width});
      plan.ops.emplace_back(op::SelectRows{.in = value, .out = selected[value]});
    }
    value = selected[value];
  };
  for (Op& op : tail) {
    for_each_input(op, narrow);
    plan.values[operands(op).output].rows = Rows::output;
    plan.ops.push_back(std::move(op));
  }
  for (ValueId& output : plan.outputs) narrow(output);
  return plan;
}

}  // namespace candor
