inspect = declare_dependency(
  dependencies: [key_files, pcap],
  link_with: static_library('inspect',
    'collective_log.cc', 'command.cc', 'describe_wait.cc', 'dissect.cc', 'job_list.cc',
    'job_report.cc', 'job_trace.cc', 'lane_trace.cc', 'lane_waits.cc', 'senders.cc', 'stream.cc',
    'survey.cc', 'text.cc', 'unsealer.cc', 'waits.cc',
    dependencies: [key_files, pcap]))
