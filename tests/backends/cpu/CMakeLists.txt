candor_test(cpu candor_conformance candor_cpu)
