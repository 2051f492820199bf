"""Exchanges tensors and streams with PyTorch on a GPU. Without both, it exits with the status of a skip."""
import ctypes
import itertools
import sys
import unittest

import bridge

try:
    import torch
except ImportError:
    sys.exit(77)
if not torch.cuda.is_available():
    sys.exit(77)

FORMS = bridge.forms_of(torch.zeros(1))
# In clock cycles: long enough for work that is not ordered to overtake.
DELAY = 100_000_000


def counting(rows, columns):
    return (torch.arange(rows * columns, device="cuda") % 7).reshape(rows, columns)


class DLPack(unittest.TestCase):
    def test_shares_every_dtype(self):
        for form, dtype in itertools.product(FORMS, bridge.DTYPES):
            with self.subTest(form=form, dtype=dtype):
                tensor = counting(6, 8).to(getattr(torch, dtype))[1::2, 2:7]
                back = torch.from_dlpack(bridge.exchange("lend_back", form, tensor, bridge.DTYPES.index(dtype)))
                facts = [(t.data_ptr(), t.dtype, t.device, t.shape, t.stride()) for t in (back, tensor.T)]
                self.assertEqual(*facts)

    def check_order(self, form, lent_stream, consumer):
        x = counting(512, 300).float()
        expected = 2 * (x + 1)
        torch.cuda._sleep(DELAY)
        x += 1
        sums = torch.from_dlpack(bridge.exchange("double_and_sum", form, x, lent_stream, stream=consumer))
        self.assertTrue(torch.equal(sums, expected.sum(dim=1)))
        self.assertTrue(torch.equal(x, expected))

    def test_works_in_order_on_a_stream_of_torch(self):
        stream = torch.cuda.Stream()
        # Each form runs twice, since a first call compiles for longer than the delay.
        for form in FORMS * 2:
            with torch.cuda.stream(stream):
                self.check_order(form, ctypes.c_void_p(stream.cuda_stream), stream.cuda_stream)

    def test_works_in_order_on_a_stream_of_accy(self):
        stream = ctypes.c_void_p()
        bridge.call("default_stream", ctypes.byref(stream))
        for form in FORMS * 2:
            self.check_order(form, None, stream.value)

    def test_gives_memory_back(self):
        bridge.call("synchronize", b"cuda")
        before = torch.cuda.memory_allocated()
        back = torch.from_dlpack(bridge.exchange("lend_back", FORMS[-1], counting(64, 64), bridge.DTYPES.index("int64")))
        self.assertGreater(torch.cuda.memory_allocated(), before)
        del back
        bridge.call("synchronize", b"cuda")
        self.assertEqual(torch.cuda.memory_allocated(), before)


unittest.main()
