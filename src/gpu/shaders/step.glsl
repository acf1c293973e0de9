// What changes from step to step: a StepRow of step_table.cpp for each row, then the page tables.
layout(binding = STEP_BINDING) readonly buffer StepTable { uint step_table[]; };

const uint PAGE_TOKENS = 64;

uint step_field(uint row, uint field) { return step_table[10 * row + field]; }

uint token_of(uint row) { return step_field(row, 0); }
uint position_of(uint row) { return step_field(row, 1); }
uint page_table_of(uint row, uint window) { return step_field(row, window == 0 ? 2 : 3); }
uint run_start(uint row) { return step_field(row, 4); }
uint run_end(uint row) { return step_field(row, 5); }
uint state_from(uint row) { return step_field(row, 6); }
uint state_to(uint row) { return step_field(row, 7); }
uint output_row(uint index) { return step_field(index, 8); }
uint first_row_of_run(uint index) { return step_field(index, 9); }

uint page_at(uint page_table, uint index) { return step_table[page_table + index]; }
