"""The operators and float importers that have no case, by the reason."""

MOVES = "it moves, picks or orders elements, and computes none"
SIZES = "it reads only shapes, or repeats a constant"
INTEGERS = "it computes on integers or bools"
SUBGRAPHS = "it only runs a subgraph, whose operators have cases"
CONVERTS = "it rounds once, and its own tests compare exactly"
QUANTIZES = "ONNX fixes its steps and their dtypes, and its node cases compare exactly"
ON_STEPS = "its operands or results are quantised, and the tests of quantised models compare them"
DRAWS = "its results are random"
BOXES = "it keeps or drops boxes by a threshold, and computes no result"

EXEMPTIONS = {
    "operator": {
        MOVES: """argsort bit_cast broadcast_to concat expand_dims gather_nd match_shape nonzero pad
            reshape slice slice_update sort split squeeze stack take take_along_axis tile topk
            transpose unique where spread_blocks collective.all_gather collective.broadcast""",
        SIZES: "full ones ones_like shape zeros zeros_like collective.rank collective.size",
        INTEGERS: """bitwise_and bitwise_not bitwise_or bitwise_xor left_shift right_shift
            logical_and logical_not logical_or logical_xor unpack_bits""",
        SUBGRAPHS: "if loop scan",
        CONVERTS: "cast",
        ON_STEPS: """block_matmul block_take dequantize quantize quantize_dynamic quantized_conv
            quantized_matmul quantized_add""",
        DRAWS: "dropout random_integers random_normal random_uniform",
        BOXES: "non_max_suppression",
        "it has no input to hurt, and its own tests compare long ranges": "arange",
        "it adds up the weights that it picks, and computes nothing from its rows": "tree_ensemble",
        "it needs several processes": "collective.all_reduce",
        "its own tests compare it with the convolutions that it fuses": "separable_conv",
        "it adds up a few shares, and `opctl check` compares it with finite differences": """
            max_pool_gradient roi_align_gradient""",
    },
    "onnx": {
        MOVES: """BitCast CenterCropPad Compress Concat ConcatFromSequence DepthToSpace Dropout
            Expand Flatten Gather GatherElements GatherND Hardmax Identity MaxUnpool NonZero OneHot
            OptionalGetElement Pad Reshape ReverseSequence Scatter SequenceAt SequenceConstruct
            SequenceInsert Slice SpaceToDepth Split SplitToSequence Squeeze TensorScatter Tile TopK
            Transpose Trilu Unique Unsqueeze Where""",
        SIZES: "Constant ConstantOfShape EyeLike OptionalHasElement Shape Size",
        SUBGRAPHS: "If Loop Scan SequenceMap",
        DRAWS: """Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform
            RandomUniformLike""",
        CONVERTS: "Cast CastLike",
        QUANTIZES: """DequantizeLinear DynamicQuantizeLinear QLinearConv QLinearMatMul
            QuantizeLinear""",
        BOXES: "NonMaxSuppression",
        "it makes a table from a few numbers, and has no tensor to hurt": """
            BlackmanWindow HammingWindow HannWindow MelWeightMatrix Range""",
        "it counts integers, and multiplies each count by a weight": "TfIdfVectorizer",
        "it is Resize under an older name": "Upsample",
    },
    "microsoft": {
        ON_STEPS: """DequantizeLinear DynamicQuantizeLSTM DynamicQuantizeMatMul GatherBlockQuantized
            MatMulInteger16 MatMulIntegerToFloat MatMulNBits NhwcMaxPool QAttention
            QEmbedLayerNormalization QGemm QLinearAdd QLinearAveragePool QLinearConcat QLinearConv
            QLinearGlobalAveragePool QLinearLeakyRelu QLinearMul QLinearReduceMean QLinearSigmoid
            QLinearSoftmax QLinearWhere QuantizeLinear MatMulBnb4 QMoE""",
        "it stands for several nodes that have cases, and is imported as those": """
            BiasGelu EmbedLayerNormalization FusedConv FusedGemm CausalConvWithState GatedAdd
            GatedRMSNorm LinearAttention LinearAttentionGate MoE""",
        "it arranges heads and caches around `attention` or a rotation, which have cases": """
            Attention GroupQueryAttention MultiHeadAttention RotaryEmbedding MRotaryEmbedding""",
    },
    "mxnet": {
        MOVES: """BlockGrad Concat Crop Dropout Embedding Flatten LinearRegressionOutput
            MAERegressionOutput MakeLoss Pad Reshape SVMOutput SliceChannel SwapAxis _copy
            _np_reshape _np_transpose _npi_copy _npi_reshape _npi_transpose _rnn_param_concat
            argmax_channel argsort broadcast_axes broadcast_axis broadcast_like broadcast_to concat
            crop expand_dims flatten flip identity make_loss pad pick repeat reshape reshape_like
            reverse slice slice_axis slice_like sort split squeeze stack stop_gradient swapaxes take
            tile topk transpose where""",
        SIZES: "_full _ones _zeros ones_like shape_array zeros_like",
        CONVERTS: "Cast amp_cast cast",
        BOXES: "_contrib_box_nms _contrib_box_non_maximum_suppression",
        "it is `arange`": "_arange",
        "it is `take` and `sum`, or `conv_transpose`": "UpSampling",
    },
}
