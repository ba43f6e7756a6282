host_core = declare_dependency(
  dependencies: protocol,
  link_with: static_library('host_core',
    'collective/leaf_lane.cc',
    'core/host_core.cc', 'core/member.cc', 'core/membership.cc',
    dependencies: protocol))

# Both ends of the shared memory, which the tests also run as two threads.
shm = declare_dependency(
  dependencies: [os, threads],
  link_with: static_library('shm', 'shm/channel.cc', 'client/pipeline.cc', dependencies: os))

agent_sources = files('agent/clients.cc', 'agent/main.cc', 'agent/regions.cc', 'agent/session.cc')
agent_dependencies = [host_core, shm, dpdk]

libweir_sources = files(
  'client/agent_link.cc', 'client/api.cc', 'client/communicator.cc', 'client/fork_guard.cc',
  'client/settings.cc', 'client/shared_heap.cc')
libweir_dependencies = [shm]

subdir('python/weir')
