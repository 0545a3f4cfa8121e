from threading import Barrier

import torch

from owod_common.parallel import threaded


def test_items_share_the_cores_and_keep_their_order():
    before, both = torch.get_num_threads(), Barrier(2, timeout=30)

    def work(item):
        if item:
            both.wait()
        return item, torch.get_num_threads()

    torch.set_num_threads(2)
    try:
        assert list(threaded(work, range(9))) == [(0, 2), *((item, 1) for item in range(1, 9))]
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
