# On its own, because the library needs it too.
calls = static_library('calls', 'collective/call.cc', dependencies: base)

# Both ends of the shared memory, which the tests also run as two threads.
shm = declare_dependency(
  dependencies: [os, threads],
  link_with: [calls, static_library('shm',
    'shm/channel.cc', 'client/courier.cc', 'client/pipeline.cc', dependencies: os)])

libweir_sources = files(
  'client/agent_link.cc', 'client/api.cc', 'client/arguments.cc', 'client/collectives.cc',
  'client/communicator.cc', 'client/fork_guard.cc', 'client/groups.cc', 'client/loss_report.cc',
  'client/launchers.cc', 'client/region.cc', 'client/sequencer.cc', 'client/settings.cc',
  'client/shared_heap.cc')

subdir('python/weir')

if client_only
  subdir_done()
endif

leaves = static_library('leaves',
  'collective/lane_group.cc', 'collective/leaf.cc', 'collective/leaf_lane.cc',
  'collective/sent_chunks.cc', 'collective/side_leaf.cc', 'core/duties.cc', 'core/host_core.cc',
  'core/member.cc',
  cpp_args: hot, dependencies: protocol)
host_core = declare_dependency(
  dependencies: protocol,
  link_with: [calls, leaves, static_library('host_core',
    'collective/holdings.cc', 'collective/root.cc', 'core/membership.cc', 'core/network.cc',
    'message/inbox.cc', 'message/messenger.cc', 'message/outbox.cc', 'message/peer_link.cc',
    dependencies: protocol)])

sessions = declare_dependency(
  dependencies: [host_core, shm, key_files, numa],
  link_with: static_library('sessions',
    'agent/access.cc', 'agent/allowance.cc', 'agent/regions.cc', 'agent/session.cc',
    dependencies: [host_core, shm, key_files]))

agent_sources = files('agent/clients.cc', 'agent/main.cc')
agent_dependencies = [sessions, dpdk]
