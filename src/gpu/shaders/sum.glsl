// A sum over the workgroup, which has THREADS threads, a power of two. A barrier must part two calls.
shared float partial_sums[THREADS];

float workgroup_sum(float value) {
#ifdef SUBGROUP
  value = subgroupAdd(value);
  if (THREADS == SUBGROUP_SIZE) return value;
  if (subgroupElect()) partial_sums[gl_SubgroupID] = value;
  barrier();
  float sum = 0;
  for (uint i = 0; i < THREADS / SUBGROUP_SIZE; ++i) sum += partial_sums[i];
  return sum;
#else
  const uint thread = thread_index();
  partial_sums[thread] = value;
  barrier();
  [[unroll]] for (uint stride = THREADS / 2; stride > 0; stride /= 2) {
    if (thread < stride) partial_sums[thread] += partial_sums[thread + stride];
    barrier();
  }
  return partial_sums[0];
#endif
}
