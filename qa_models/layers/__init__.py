"""Keras layers for reading comprehension. Masks are explicit arguments, true at a real word."""

from qa_models.layers.bidaf.bidaf_attention import BidafAttention
from qa_models.layers.bidaf.blend_bigru import BlendBiGRU
from qa_models.layers.bidaf.trilinear_similarity import TrilinearSimilarity
from qa_models.layers.common.bigru import BiGRU
from qa_models.layers.common.channel_dropout import ChannelDropout
from qa_models.layers.common.character_cnn import CharacterCNN
from qa_models.layers.common.cnn_encoder import CNNEncoder
from qa_models.layers.common.dot_product_attention import DotProductAttention
from qa_models.layers.common.embedder import Embedder
from qa_models.layers.common.highway import Highway
from qa_models.layers.common.match_features import MatchFeatures
from qa_models.layers.common.no_answer import NoAnswer
from qa_models.layers.common.softmax_head import SoftmaxHead
from qa_models.layers.common.word_embedding import WordEmbedding
from qa_models.layers.compact.bilinear_head import BilinearHead
from qa_models.layers.compact.fused_attention import FusedAttention
from qa_models.layers.compact.residual_bigru import ResidualBiGRU
from qa_models.layers.compact.residual_parallel_gru import ResidualParallelGRU
from qa_models.layers.qanet.context_query_attention import ContextQueryAttention
from qa_models.layers.qanet.layer_norm import LayerNorm
from qa_models.layers.qanet.multi_head_self_attention import MultiHeadSelfAttention
from qa_models.layers.qanet.position_encoding import PositionEncoding
from qa_models.layers.qanet.qanet_block import QANetBlock
from qa_models.layers.qanet.qanet_encoder import QANetEncoder
from qa_models.layers.qanet.qanet_head import QANetHead
from qa_models.layers.qanet.separable_convolution import SeparableConvolution
from qa_models.layers.rnet.additive_attention import AdditiveAttention
from qa_models.layers.rnet.answer_pointer import AnswerPointer
from qa_models.layers.rnet.attention_pooling import AttentionPooling
from qa_models.layers.rnet.gated_matching import GatedMatching
from qa_models.layers.rnet.matching_cell import MatchingCell
from qa_models.layers.rnet.self_matching import SelfMatching
from qa_models.layers.rnet.self_matching_cell import SelfMatchingCell

__all__ = [
    "AdditiveAttention",
    "AnswerPointer",
    "AttentionPooling",
    "BiGRU",
    "BidafAttention",
    "BilinearHead",
    "BlendBiGRU",
    "CNNEncoder",
    "ChannelDropout",
    "CharacterCNN",
    "ContextQueryAttention",
    "DotProductAttention",
    "Embedder",
    "FusedAttention",
    "GatedMatching",
    "Highway",
    "LayerNorm",
    "MatchFeatures",
    "MatchingCell",
    "MultiHeadSelfAttention",
    "NoAnswer",
    "PositionEncoding",
    "QANetBlock",
    "QANetEncoder",
    "QANetHead",
    "ResidualBiGRU",
    "ResidualParallelGRU",
    "SelfMatching",
    "SelfMatchingCell",
    "SeparableConvolution",
    "SoftmaxHead",
    "TrilinearSimilarity",
    "WordEmbedding",
]
