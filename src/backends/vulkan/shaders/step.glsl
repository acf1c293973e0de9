// What changes from step to step, as step_table.cpp writes it: four words a row, then the page tables.
layout(binding = STEP_BINDING) readonly buffer StepTable { uint step_table[]; };

const uint PAGE_TOKENS = 64;

uint token_of(uint row) { return step_table[4 * row]; }
uint position_of(uint row) { return step_table[4 * row + 1]; }
// Equal for the rows of one sequence, and for no others.
uint page_table_of(uint row) { return step_table[4 * row + 2]; }
uint output_row(uint index) { return step_table[4 * index + 3]; }

uint page_at(uint page_table, uint index) { return step_table[page_table + index]; }
