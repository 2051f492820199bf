"""Exchanges arrays and .npy files with NumPy."""
import io
import itertools
import pathlib
import sys
import tempfile
import unittest

import numpy as np

import bridge

FORMS = bridge.forms_of(np.zeros(1))
DTYPES = [name for name in bridge.DTYPES if name != "bfloat16"]


def counting(shape, dtype):
    return (np.arange(int(np.prod(shape))) * 37 % 101).astype(dtype).reshape(shape)


class DLPack(unittest.TestCase):
    def test_shares_every_dtype_and_layout(self):
        # NumPy lends bool only since it has had the versioned form.
        for form, dtype in itertools.product(FORMS, DTYPES if "versioned" in FORMS else DTYPES[1:]):
            whole = counting((6, 8), dtype)
            for array in (whole, whole.T, whole[1::2, 2:7], whole[::-1, ::-3], whole[:0]):
                with self.subTest(form=form, dtype=dtype, strides=array.strides):
                    back = np.from_dlpack(bridge.exchange("lend_back", form, array, bridge.DTYPES.index(dtype)))
                    self.assertEqual((back.dtype, back.shape), (array.dtype, array.T.shape))
                    self.assertTrue(np.array_equal(back, array.T))
                    self.assertEqual(np.shares_memory(back, array), array.size > 0)

    def test_writes_in_place_and_lends_a_result(self):
        for form in FORMS:
            array = counting((5, 7), "float32")
            sums = np.from_dlpack(bridge.exchange("double_and_sum", form, array, None))
            self.assertTrue(np.array_equal(array, 2 * counting((5, 7), "float32")))
            self.assertTrue(np.array_equal(sums, array.sum(axis=1)))

    def test_keeps_an_array_exactly_as_long_as_it_is_used(self):
        for form in FORMS:
            array = counting((2, 2), "int32")
            alone = sys.getrefcount(array)
            back = np.from_dlpack(bridge.exchange("lend_back", form, array, bridge.DTYPES.index("int32")))
            self.assertEqual(sys.getrefcount(array), alone + 1)
            del back
            self.assertEqual(sys.getrefcount(array), alone)
            with self.assertRaisesRegex(RuntimeError, "the elements are i32, not f32"):
                bridge.exchange("double_and_sum", form, array, None)
            self.assertEqual(sys.getrefcount(array), alone)

    @unittest.skipUnless("versioned" in FORMS, "this NumPy lends no read-only array")
    def test_does_not_write_a_read_only_array(self):
        array = counting((2, 2), "float32")
        array.flags.writeable = False
        with self.assertRaisesRegex(RuntimeError, "read-only"):
            bridge.exchange("double_and_sum", "versioned", array, None)


class Npy(unittest.TestCase):
    def copy(self, array, version=None):
        with tempfile.TemporaryDirectory() as folder:
            theirs, ours = pathlib.Path(folder, "theirs.npy"), pathlib.Path(folder, "ours.npy")
            with theirs.open("wb") as file:
                np.lib.format.write_array(file, array, version)
            bridge.call("copy_npy", bytes(theirs), bytes(ours))
            return ours.read_bytes()

    def test_reads_every_form_and_writes_the_bytes_that_numpy_does(self):
        shapes = [(), (0,), (1000,), (3, 0), (1, 4), (12, 5), (2, 3, 4)]
        for dtype, shape, order, endian, major in itertools.product(DTYPES, shapes, "CF", "<>", (1, 2, 3)):
            with self.subTest(dtype=dtype, shape=shape, order=order, endian=endian, major=major):
                plain = counting(shape, dtype)
                expected = io.BytesIO()
                np.save(expected, plain.T if len(shape) == 2 else plain)
                stored = plain.astype(plain.dtype.newbyteorder(endian), order=order)
                self.assertEqual(self.copy(stored, (major, 0)), expected.getvalue())

    def test_names_a_dtype_that_no_tensor_has(self):
        for dtype, words in (("complex64", "'<c8'"), ("U3", "'<U3'"), (object, "'.O'"), ("i4,f4", "structured")):
            with self.assertRaisesRegex(RuntimeError, f"the dtype is {words}"):
                self.copy(np.zeros(2, dtype))


unittest.main()
