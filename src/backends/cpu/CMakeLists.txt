candor_library(cpu PUBLIC candor_device)

# The kernels count on unrolling and on fused multiply-adds. Their vector types never cross a library boundary, so
# notes about the ABI of wide vectors do not apply.
target_compile_options(candor_cpu PRIVATE $<$<CONFIG:Release>:-O3> -ffp-contract=fast -fno-math-errno -Wno-psabi)
