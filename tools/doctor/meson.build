doctor = declare_dependency(
  link_with: static_library('doctor',
    'check_cpus.cc', 'check_driver.cc', 'check_link.cc', 'check_memory.cc', 'check_mlx5.cc',
    'check_pcie.cc', 'check_vfio.cc', 'command.cc', 'diagnose.cc', 'need.cc', 'parse.cc',
    'patient.cc', 'read_interface.cc', 'read_machine.cc', 'read_pmds.cc', 'read_port.cc',
    'read_roce.cc', 'report.cc', 'root.cc',
    # It reads a few small files once, so its time to compile matters more than its speed.
    override_options: ['optimization=1'],
    dependencies: [switch_core, os, json]))
