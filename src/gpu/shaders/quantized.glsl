// How quantize.comp leaves a value's rows for the rungs that do not multiply in fp32. Rows are padded with zeros to
// whole units of 64 columns. quantized_bytes() in lower_projections.cpp has the same sizes.
//
// int8: a unit is two quads of bytes for each of its groups, and then a quad for each: the scale, and the sums of the
//       rounded activations of the group, of its first half and of its second.
// fp16: a row is its units and then 8 quads, of which the first word is the power of two that the row was divided by.
const uint INT8_UNIT_QUADS = 6;
const uint FP16_UNIT_QUADS = 8;

layout(binding = INPUT_BINDING) readonly buffer QuantizedInput { uvec4 quantized_quads[]; };

uint int8_unit(uint row, uint unit, uint units) { return (row * units + unit) * INT8_UNIT_QUADS; }
// With `unit` equal to `units`, where the row's scale is.
uint fp16_unit(uint row, uint unit, uint units) { return (row * (units + 1) + unit) * FP16_UNIT_QUADS; }
