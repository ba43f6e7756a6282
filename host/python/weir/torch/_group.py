"""torch.distributed's process group, over a communicator. PyTorch fixes these methods' names."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

import torch.distributed as dist
from torch import Tensor

from .. import Communicator, Error, Status
from ._options import moving, one_for_each_rank, only, reducing, root_of, row_counts, timeout_of
from ._session import Session
from ._tensors import elements
from ._uncompiled import uncompiled

Tensors = Sequence[Tensor]


@uncompiled
class ProcessGroupWeir(dist.ProcessGroup):
    """Every call is asynchronous: it starts its operation and returns a Work."""

    # The base class keeps these in backends written in C++, and this group has none.
    group_name = group_desc = ""

    def __init__(self, comm: Communicator) -> None:
        super().__init__(comm.rank, comm.size)
        self._comm = comm
        self._session = Session(comm)
        self._close = weakref.finalize(self, self._session.close)

    def getBackendName(self) -> str:
        return "weir"

    def getGroupName(self) -> str:
        return self.group_name

    def _set_group_name(self, name: str) -> None:
        self.group_name = name

    def _set_group_desc(self, description: str) -> None:
        self.group_desc = description

    def shutdown(self) -> None:
        self._close()

    def abort(self) -> None:
        self._comm.abort()
        self._close()

    def _check_members(self, ranks: list[int]) -> None:
        """Raises if a new group of these ranks would wait for one that has died or left.

        A program that has been told of a failure may be making a group of the survivors.
        """
        try:
            self._comm._handle.check(ranks)
        except Error as error:
            if error.status in (Status.PEER, Status.ABORTED) and not self._session.has_failed:
                raise

    def allreduce(self, tensors: Any, opts: Any = None) -> Any:
        return self.allreduce_coalesced([only(tensors)], opts)

    def allreduce_coalesced(self, tensors: Tensors, opts: Any = None) -> Any:
        buffers = self._session.buffers()
        calls = [(buffers.in_place(tensor), reducing(tensor, opts)) for tensor in tensors]
        requests = [self._comm.allreduce(x, **keywords) for x, keywords in calls]
        return self._session.collective(buffers, *requests)

    def _average_gradients(self, bucket: Tensor, tolerance: float, missing: str) -> Any:
        """For tolerant_hook. PyTorch never calls this, so its own collectives stay exact."""
        buffers, keywords = self._session.buffers(), reducing(bucket, dist.ReduceOp.AVG)
        if tolerance > 0 and keywords["reproducible"]:
            raise Error(
                "tolerant_hook cannot work with torch.use_deterministic_algorithms(True), since "
                "losses vary; drop one of the two"
            )
        x = buffers.in_place(bucket)
        request = self._comm.allreduce(x, tolerance=tolerance, missing=missing, **keywords)
        return self._session.collective(buffers, request)

    def reduce(self, tensors: Any, opts: Any = None, op: Any = None) -> Any:
        buffers, tensor, root = self._session.buffers(), only(tensors), root_of(opts)
        x = buffers.in_place(tensor) if self._comm.rank == root else buffers.input(tensor)
        keywords = reducing(tensor, op if isinstance(opts, int) else opts)
        return self._session.collective(buffers, self._comm.reduce(x, root, **keywords))

    def broadcast(self, tensors: Any, opts: Any = None) -> Any:
        buffers, tensor, root = self._session.buffers(), only(tensors), root_of(opts)
        if self._comm.rank == root:
            x, buffers.outputs = buffers.input(tensor), [tensor]
        else:
            x = buffers.output(tensor)
        request = self._comm.broadcast(x, root, **moving(tensor, opts))
        return self._session.collective(buffers, request)

    def barrier(self, opts: Any = None) -> Any:
        request = self._comm.barrier(timeout=timeout_of(opts), async_op=True)
        return self._session.collective(self._session.buffers(), request)

    def allgather(self, outputs: Any, inputs: Any, opts: Any = None) -> Any:
        tensor = only(inputs)
        return self._allgather([(self._blocks(outputs, tensor), tensor)], opts)

    def _allgather_base(self, output: Tensor, input: Tensor, opts: Any = None) -> Any:
        return self._allgather([([output], input)], opts)

    def allgather_into_tensor_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any = None
    ) -> Any:
        return self._allgather([([out], x) for out, x in zip(outputs, inputs, strict=True)], opts)

    def allgather_coalesced(
        self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any = None
    ) -> Any:
        """`outputs` has a list like `inputs` for each rank."""
        pairs = zip(zip(*outputs, strict=True), inputs, strict=True)
        return self._allgather([(self._blocks(blocks, x), x) for blocks, x in pairs], opts)

    def _allgather(self, pairs: Sequence[tuple[Tensors, Tensor]], opts: Any) -> Any:
        buffers = self._session.buffers()
        calls = [(buffers.output(*out), buffers.input(x), moving(x, opts)) for out, x in pairs]
        requests = [self._comm.allgather(out, x, **keywords) for out, x, keywords in calls]
        return self._session.collective(buffers, *requests)

    def reduce_scatter(self, outputs: Any, inputs: Any, opts: Any = None) -> Any:
        tensor = only(outputs)
        return self._reduce_scatter([(tensor, self._blocks(inputs, tensor))], opts)

    def _reduce_scatter_base(self, output: Tensor, input: Tensor, opts: Any = None) -> Any:
        return self._reduce_scatter([(output, [input])], opts)

    def reduce_scatter_tensor_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any = None
    ) -> Any:
        pairs = [(out, [x]) for out, x in zip(outputs, inputs, strict=True)]
        return self._reduce_scatter(pairs, opts)

    def _reduce_scatter(self, pairs: Sequence[tuple[Tensor, Tensors]], opts: Any) -> Any:
        buffers = self._session.buffers()
        calls = [(buffers.output(out), buffers.input(*x), reducing(out, opts)) for out, x in pairs]
        requests = [self._comm.reduce_scatter(out, x, **keywords) for out, x, keywords in calls]
        return self._session.collective(buffers, *requests)

    def gather(self, outputs: Any, inputs: Any, opts: Any = None) -> Any:
        buffers, tensor, root = self._session.buffers(), only(inputs), root_of(opts)
        out = buffers.output(*self._blocks(outputs, tensor)) if self._comm.rank == root else None
        request = self._comm.gather(out, buffers.input(tensor), root, **moving(tensor, opts))
        return self._session.collective(buffers, request)

    def scatter(self, outputs: Any, inputs: Any, opts: Any = None) -> Any:
        buffers, tensor, root = self._session.buffers(), only(outputs), root_of(opts)
        x = buffers.input(*self._blocks(inputs, tensor)) if self._comm.rank == root else None
        request = self._comm.scatter(buffers.output(tensor), x, root, **moving(tensor, opts))
        return self._session.collective(buffers, request)

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Any:
        buffers = self._session.buffers()
        out, x = buffers.output(*self._blocks(outputs)), buffers.input(*self._blocks(inputs))
        received, sent = ([elements(t, t.numel()) for t in side] for side in (outputs, inputs))
        request = self._comm.alltoall(out, x, received, sent, **moving(inputs[0], opts))
        return self._session.collective(buffers, request)

    def alltoall_base(
        self,
        output: Tensor,
        input: Tensor,
        output_rows: Sequence[int],
        input_rows: Sequence[int],
        opts: Any = None,
    ) -> Any:
        buffers = self._session.buffers()
        received = row_counts(output, output_rows, self._comm.size)
        sent = row_counts(input, input_rows, self._comm.size)
        out, x = buffers.output(output), buffers.input(input)
        request = self._comm.alltoall(out, x, received, sent, **moving(input, opts))
        return self._session.collective(buffers, request)

    def send(self, tensors: Tensors, peer: int, tag: int) -> Any:
        buffers, tensor = self._session.buffers(), only(tensors)
        request = self._comm.send(buffers.input(tensor), peer, tag, **moving(tensor))
        return self._session.message(buffers, request)

    def recv(self, tensors: Tensors, peer: int, tag: int) -> Any:
        buffers, tensor = self._session.buffers(), only(tensors)
        request = self._comm.recv(buffers.output(tensor), peer, tag, **moving(tensor))
        return self._session.message(buffers, request)

    def recv_anysource(self, tensors: Tensors, tag: int) -> Any:
        raise Error("Weir cannot receive from any rank; give `src`")

    def _start_coalescing(self, *device: object) -> None:
        self._session.start_batch()

    def _end_coalescing(self, device_or_works: object) -> Any:
        return self._session.end_batch()

    def _blocks(self, tensors: Sequence[Any], like: Tensor | None = None) -> Any:
        return one_for_each_rank(tensors, self._comm.size, like)
