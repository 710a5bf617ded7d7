"""R-NET's self-matching, one word at a time."""

import keras

from qa_models.layers.rnet.matching_cell import MatchingCell


@keras.saving.register_keras_serializable(package="qa_models")
class SelfMatchingCell(MatchingCell):
    """One direction of gated self-matching (Wang et al. 2017), for `keras.layers.RNN`.

        s_j = v . tanh(W_q u_t + W_m u_j + b)
        c_t = sum_j softmax_j(s_j) u_j
        g_t = sigmoid(W_g [u_t; c_t] + b_g)
        h_t = GRU(h_{t-1}, g_t * [u_t; c_t])

    It is used as `MatchingCell` is, with the context as its own memory. The scores do not depend
    on `h`, which lets `SelfMatching` attend for all words at once.

    Args:
        units: The width of `h` and of `v`.
    """

    matches_question = False
