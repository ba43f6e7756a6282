"""The files of a healthy machine with two NUMA nodes, for `weir doctor --root`."""

import os
import shutil

MLX5 = "0000:5e:00.0"
ICE = "0000:31:00.0"
PMDS = "usr/lib/x86_64-linux-gnu/dpdk/pmds-23.0"
DDP = "lib/firmware/intel/ice/ddp"
ROUTES = "Iface\tDestination\tGateway\n"
CAP_NET = 1 << 12 | 1 << 13
CAP_IPC_LOCK = 1 << 14


def pci(address):
    return f"sys/bus/pci/devices/{address}"


def pages(node):
    return f"sys/devices/system/node/node{node}/hugepages/hugepages-2048kB"


class Machine:
    def __init__(self, root):
        self.root = root
        self.set_process()
        self.write("proc/self/limits", "Max locked memory  unlimited  unlimited  bytes")
        self.write("proc/self/cgroup", "0::/jobs/one")
        self.write("proc/cpuinfo", "vendor_id\t: GenuineIntel\nflags\t: aes avx2 vpclmulqdq")
        self.route("mgmt0")
        for node, cpus in enumerate(["0-7", "8-15"]):
            self.write(f"sys/devices/system/node/node{node}/cpulist", cpus)
            self.fill(pages(node), nr_hugepages=512, free_hugepages=512)
        self.fill("sys/kernel/mm/hugepages/hugepages-2048kB", nr_hugepages=1024)
        self.fill("sys/kernel/mm/hugepages/hugepages-2048kB", free_hugepages=1024, resv_hugepages=0)
        self.add_pmd("ice", 0x8086, 0x1592)
        self.add_pmd("mlx5", 0x15B3, 0x101D)
        for name in ["libibverbs.so.1", "libmlx5.so.1"]:
            self.write(f"usr/lib/x86_64-linux-gnu/{name}", "")
        self.write("usr/bin/dpdk-devbind.py", "")
        self.write(f"{DDP}/ice.pkg", "")
        self.add_function("0000:00:00.0", 0x8086, 0x09A2, None, kind=0x060000)

    def write(self, path, content, mode=0o644):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{content}\n")
        file.chmod(mode)

    def fill(self, folder, **files):
        for name, content in files.items():
            self.write(f"{folder}/{name}", content)

    def link(self, path, target):
        self.remove(path)
        link = self.root / path
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(self.root / target, link.parent.resolve()))

    def remove(self, path):
        path = self.root / path
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    def set_process(self, cpus="0-15", capabilities=CAP_NET, user=os.getuid() + 1):
        ids = f"Uid:\t{user}\t{user}\nGid:\t{os.getgid() + 1}\nGroups:\t\n"
        self.write(
            "proc/self/status", f"{ids}CapEff:\t{capabilities:016x}\nCpus_allowed_list:\t{cpus}"
        )

    def route(self, interface):
        self.write("proc/net/route", f"{ROUTES}{interface}\t00000000\t010200C0")

    def add_pmd(self, name, vendor, device):
        info = f'{{"name": "net_{name}", "pci_ids": [[{vendor}, {device}, 65535, 65535]]}}'
        self.write(f"{PMDS}/librte_net_{name}.so.23.0", f"\x7fELF\0PMD_INFO_STRING= {info}\0")

    def add_function(self, address, vendor, device, driver, kind=0x020000, group=None):
        folder = f"sys/devices/pci0000:00/{address}"
        self.fill(folder, vendor=hex(vendor), device=hex(device), numa_node=0)
        self.write(f"{folder}/class", f"{kind:#08x}")
        for which in ["current", "max"]:
            self.write(f"{folder}/{which}_link_speed", "16.0 GT/s PCIe")
            self.write(f"{folder}/{which}_link_width", 16)
        self.link(pci(address), folder)
        self.bind(address, driver)
        if group is not None:
            self.link(f"{pci(address)}/iommu_group", f"sys/kernel/iommu_groups/{group}")
            self.link(f"sys/kernel/iommu_groups/{group}/devices/{address}", folder)

    def bind(self, address, driver):
        self.remove(f"{pci(address)}/driver")
        if driver:
            self.link(f"{pci(address)}/driver", f"sys/bus/pci/drivers/{driver}")

    def add_interface(self, name, address=None):
        parent = f"pci0000:00/{address}" if address else "virtual"
        folder = f"sys/devices/{parent}/net/{name}"
        self.fill(folder, flags="0x1003", carrier=1, speed=100000, mtu=9000, type=1)
        self.link(f"sys/class/net/{name}", folder)

    def add_mlx5(self, address=MLX5, interface="ens1f0"):
        self.add_function(address, 0x15B3, 0x101D, "mlx5_core")
        self.add_interface(interface, address)
        self.write(f"{pci(address)}/infiniband/mlx5_0/ports/1/link_layer", "Ethernet")
        self.write(f"{pci(address)}/infiniband_verbs/uverbs0/dev", "231:192")
        self.write("dev/infiniband/uverbs0", "", 0o666)

    def add_ice(self, address=ICE, group=17):
        self.add_function(address, 0x8086, 0x1592, "vfio-pci", group=group)
        self.write("dev/vfio/vfio", "", 0o666)
        self.write(f"dev/vfio/{group}", "", 0o666)

    def files(self):
        return sorted(p for p in self.root.rglob("*") if p.is_file() and not p.is_symlink())

    def snapshot(self):
        def state(path):
            status = path.lstat()
            content = os.readlink(path) if path.is_symlink() else None
            if path.is_file() and content is None:
                content = path.read_bytes()
            return status.st_mode, status.st_mtime_ns, content

        return {path: state(path) for path in self.root.rglob("*")}
