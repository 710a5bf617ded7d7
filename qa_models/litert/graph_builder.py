"""Writes a LiteRT flatbuffer operator by operator."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

DYNAMIC = -1  # The size of a dimension that is set for each invocation.
_ALIGNMENT_BYTES = 64
_TRAILING_BYTES = 128  # XNNPACK may read past the end of a tensor.
_MAX_TABLE_BYTES = 256  # An upper bound for one tensor, operator or buffer in the flatbuffer.
_MAX_LEGACY_OPCODE = 127

Operand = int | np.ndarray  # The index of a tensor in the graph, or a constant.


class GraphBuilder:
    """Builds one subgraph from operators that XNNPACK implements for dynamic shapes.

    Each `add_*` method appends operators and returns the index of the resulting tensor.
    """

    def __init__(self) -> None:
        self._tensors: list[Any] = []
        self._operators: list[Any] = []
        self._opcode_indices: dict[str, int] = {}
        self._constants: list[np.ndarray] = []
        self._constant_indices: dict[tuple, int] = {}
        self._inputs: list[int] = []

    def get_shape(self, tensor: int) -> list[int]:
        """Returns a tensor's shape, with `DYNAMIC` for each variable dimension."""
        return self._tensors[tensor].shapeSignature.tolist()

    def add_input(self, width: int) -> int:
        """Adds a float32 input of shape `[DYNAMIC, width]`."""
        self._inputs.append(self._add_tensor([DYNAMIC, width]))
        return self._inputs[-1]

    def add_unary(self, name: str, operand: int) -> int:
        """Adds an elementwise builtin operator that has no options, such as "TANH"."""
        return self._add_operator(name, [operand])

    def add_sum(self, left: int, right: Operand) -> int:
        """Adds `left + right`. Here and in the next two methods, `right` is broadcast to `left`."""
        return self._add_operator("ADD", [left, right], options=_make("AddOptions"))

    def add_difference(self, left: int, right: Operand) -> int:
        return self._add_operator("SUB", [left, right], options=_make("SubOptions"))

    def add_product(self, left: int, right: Operand) -> int:
        return self._add_operator("MUL", [left, right], options=_make("MulOptions"))

    def add_gelu(self, operand: int, approximate: bool) -> int:
        options = _make("GeluOptions", approximate=approximate)
        return self._add_operator("GELU", [operand], options=options)

    def add_softmax(self, logits: int) -> int:
        """Adds a softmax over the last axis."""
        return self._add_operator("SOFTMAX", [logits], options=_make("SoftmaxOptions", beta=1.0))

    def add_dense(
        self,
        inputs: int,
        kernel: np.ndarray,
        bias: np.ndarray | None = None,
        *,
        relu: bool = False,
        scales: np.ndarray | None = None,
    ) -> int:
        """Adds `inputs @ kernel + bias`.

        Args:
            inputs: `[rows, width]`.
            kernel: `[width, units]`, in float32 or int8.
            bias: `[units]`. None is zero.
            relu: Whether to apply a ReLU to the result.
            scales: `[units]` the factors of an int8 kernel. The product is then computed in int8,
                with a dynamic scale for each row of `inputs`.
        """
        unit_count = kernel.shape[1]
        quantization = None
        if scales is not None:
            zero_points = np.zeros(unit_count, np.int64)
            quantization = _make("QuantizationParameters", scale=scales, zeroPoint=zero_points)
        weights = self._add_constant(kernel.T, quantization)
        activations = schema.ActivationFunctionType
        options = _make(
            "FullyConnectedOptions",
            asymmetricQuantizeInputs=True,
            fusedActivationFunction=activations.RELU if relu else activations.NONE,
        )
        operands = [inputs, weights, np.zeros(unit_count, np.float32) if bias is None else bias]
        shape = [self.get_shape(inputs)[0], unit_count]
        return self._add_operator("FULLY_CONNECTED", operands, shape, options)

    def add_matmul(self, left: int, right: int, transpose_right: bool = False) -> int:
        """Adds a product of two matrices, or of two stacks of matrices."""
        shape = [*self.get_shape(left)[:-1], self.get_shape(right)[-2 if transpose_right else -1]]
        options = _make("BatchMatMulOptions", adjY=transpose_right)
        return self._add_operator("BATCH_MATMUL", [left, right], shape, options)

    def add_row_mean(self, matrix: int) -> int:
        """Adds the mean of each row: `[rows, width]` to `[rows, 1]`."""
        shape = [self.get_shape(matrix)[0], 1]
        options = _make("ReducerOptions", keepDims=True)
        return self._add_operator("MEAN", [matrix, np.array([1], np.int32)], shape, options)

    def add_rms_norm(self, matrix: int, scale: np.ndarray, epsilon: float) -> int:
        """Adds `matrix / sqrt(mean(matrix ** 2) + epsilon) * scale`, with a mean for each row."""
        mean_square = self.add_row_mean(self.add_unary("SQUARE", matrix))
        mean_square = self.add_sum(mean_square, np.array([epsilon], np.float32))
        normalized = self.add_product(matrix, self.add_unary("RSQRT", mean_square))
        return self.add_product(normalized, scale)

    def add_reshape(self, operand: int, shape: Sequence[int]) -> int:
        """Adds a reshape. At most one dimension of `shape` may be `DYNAMIC`."""
        return self._add_operator("RESHAPE", [operand, np.array(shape, np.int32)], shape)

    def add_transpose(self, operand: int, axes: Sequence[int]) -> int:
        shape = [self.get_shape(operand)[axis] for axis in axes]
        return self._add_operator("TRANSPOSE", [operand, np.array(axes, np.int32)], shape)

    def add_concatenation(self, matrices: Sequence[int]) -> int:
        """Adds a concatenation of matrices along their columns."""
        shapes = [self.get_shape(matrix) for matrix in matrices]
        shape = [shapes[0][0], sum(width for _, width in shapes)]
        options = _make("ConcatenationOptions", axis=1)
        return self._add_operator("CONCATENATION", matrices, shape, options)

    def add_row_padding(self, matrix: int, before: int, after: int) -> int:
        """Adds rows of zeros before and after the rows of a matrix."""
        return self._add_operator("PAD", [matrix, np.array([[before, after], [0, 0]], np.int32)])

    def add_slice(self, matrix: int, rows: slice, columns: slice = slice(None)) -> int:
        """Adds `matrix[rows, columns]`. The number of rows must be `DYNAMIC`."""
        first_column, column_limit, _ = columns.indices(self.get_shape(matrix)[1])
        starts = np.array([rows.start or 0, first_column], np.int32)
        limits = np.array([rows.stop or 0, column_limit], np.int32)
        options = _make("StridedSliceOptions", endMask=int(rows.stop is None))
        operands: list[Operand] = [matrix, starts, limits, np.ones(2, np.int32)]
        shape = [DYNAMIC, column_limit - first_column]
        return self._add_operator("STRIDED_SLICE", operands, shape, options)

    def add_attention(self, queries: int, keys: int, values: int, head_count: int) -> int:
        """Adds multi-head `softmax(queries @ keys.T) @ values`. Each is `[rows, width]`."""
        if head_count == 1:
            logits = self.add_matmul(queries, keys, transpose_right=True)
            return self.add_matmul(self.add_softmax(logits), values)
        width = self.get_shape(queries)[1]
        queries, keys, values = (
            self.add_transpose(
                self.add_reshape(operand, [1, DYNAMIC, head_count, width // head_count]),
                [0, 2, 1, 3],
            )
            for operand in (queries, keys, values)
        )  # [1, heads, rows, width / heads]
        weights = self.add_softmax(self.add_matmul(queries, keys, transpose_right=True))
        attended = self.add_transpose(self.add_matmul(weights, values), [0, 2, 1, 3])
        return self.add_reshape(attended, [DYNAMIC, width])

    def serialize(self, outputs: Sequence[int]) -> bytes:
        """Returns the model file. Constants follow the flatbuffer, which holds their offsets."""
        opcodes = []
        for name in self._opcode_indices:
            code = getattr(schema.BuiltinOperator, name)
            legacy_code = min(code, _MAX_LEGACY_OPCODE)
            opcodes.append(
                _make(
                    "OperatorCode", builtinCode=code, deprecatedBuiltinCode=legacy_code, version=1
                )
            )
        subgraph = _make(
            "SubGraph",
            tensors=self._tensors,
            operators=self._operators,
            inputs=self._inputs,
            outputs=list(outputs),
        )
        buffers = [_make("Buffer", size=array.nbytes) for array in self._constants]
        model = _make(
            "Model",
            version=3,
            operatorCodes=opcodes,
            subgraphs=[subgraph],
            buffers=[_make("Buffer"), *buffers],
        )
        # Packing is slow, so space is reserved for the flatbuffer instead of measuring it first.
        header_size = _MAX_TABLE_BYTES * (len(self._tensors) + len(self._operators) + len(buffers))
        for tensor in self._tensors:
            if tensor.quantization is not None:
                header_size += (
                    tensor.quantization.scale.nbytes + tensor.quantization.zeroPoint.nbytes
                )
        chunks: list[Any] = []
        offset = header_size
        for buffer, array in zip(buffers, self._constants, strict=True):
            padding = -offset % _ALIGNMENT_BYTES
            buffer.offset = offset + padding
            chunks += [bytes(padding), array.data]
            offset = buffer.offset + array.nbytes
        builder = flatbuffers.Builder(header_size)
        builder.Finish(model.Pack(builder), b"TFL3")
        header = builder.Output()
        return b"".join([header, bytes(header_size - len(header)), *chunks, bytes(_TRAILING_BYTES)])

    def _add_tensor(self, shape: Sequence[int], dtype: str = "float32", **fields: Any) -> int:
        tensor = _make(
            "Tensor",
            # The schema's classes pack a NumPy vector several times faster than a list.
            shape=np.array([max(size, 1) for size in shape], np.int32),
            shapeSignature=np.array(shape, np.int32),
            type=getattr(schema.TensorType, dtype.upper()),
            **fields,
        )
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def _add_constant(self, array: np.ndarray, quantization: Any = None) -> int:
        self._constants.append(np.ascontiguousarray(array))
        buffer_index = len(self._constants)  # Buffer 0 is reserved for tensors without data.
        return self._add_tensor(
            array.shape, array.dtype.name, buffer=buffer_index, quantization=quantization
        )

    def _resolve_operand(self, operand: Operand) -> int:
        """Returns a tensor index. Equal constants, such as slice bounds, share one tensor."""
        if isinstance(operand, int):
            return operand
        key = (operand.dtype, operand.shape, operand.tobytes())
        if key not in self._constant_indices:
            self._constant_indices[key] = self._add_constant(operand)
        return self._constant_indices[key]

    def _add_operator(
        self,
        name: str,
        operands: Sequence[Operand],
        shape: Sequence[int] | None = None,
        options: Any = None,
    ) -> int:
        """Appends a builtin operator. By default its output has the first operand's shape."""
        inputs = [self._resolve_operand(operand) for operand in operands]
        output = self._add_tensor(shape or self.get_shape(inputs[0]))
        opcode_index = self._opcode_indices.setdefault(name, len(self._opcode_indices))
        operator = _make(
            "Operator",
            opcodeIndex=opcode_index,
            inputs=np.array(inputs, np.int32),
            outputs=[output],
        )
        if options is not None:
            options_name = type(options).__name__.removesuffix("T")
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options_name)
            operator.builtinOptions = options
        self._operators.append(operator)
        return output


def _make(table_name: str, **fields: Any) -> Any:
    """Returns a mutable instance of one of the schema's tables."""
    return getattr(schema, table_name + "T")(**fields)
