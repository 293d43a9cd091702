"""The recurrent and attention layers of Keras, with masks and states."""

import numpy as np

from tests.runtime.exports.layers import registrar
from tests.runtime.exports.saving import floats

add = registrar(__name__)

STEPS, MEMORY = floats(3, 6, 4), floats(3, 5, 4, seed=1)
TOKENS = np.array([[3, 1, 4, 1, 5, 2], [2, 6, 0, 0, 0, 0], [0, 3, 0, 5, 1, 0]], np.int32)
EVERYTHING = {"return_sequences": True, "return_state": True}


def embedded(layers, tokens):
    return layers.Embedding(7, 4, mask_zero=True)(tokens)


def recurrent(name):
    def make(layers, **options):
        return getattr(layers, name)(3, **options)

    add(name, lambda L, x: make(L, **EVERYTHING)(x), STEPS, any_length=True)
    add(f"{name}_masked", lambda L, x: make(L, **EVERYTHING)(embedded(L, x)), TOKENS, quick=name == "GRU")
    add(f"{name}_backwards", lambda L, x: make(L, go_backwards=True, activation="relu")(embedded(L, x)), TOKENS)
    add(f"{name}_unrolled", lambda L, x: make(L, unroll=True, return_sequences=True)(embedded(L, x)), TOKENS)
    add(f"{name}_stateful", lambda L, x: make(L, stateful=True)(x), STEPS, calls=3, any_batch=False)
    add(f"{name}_bidirectional", lambda L, x: L.Bidirectional(make(L, **EVERYTHING))(embedded(L, x)), TOKENS)


for name in ("SimpleRNN", "GRU", "LSTM"):
    recurrent(name)


def encoder_and_decoder(layers, source, target):
    _, *state = layers.LSTM(3, return_state=True)(source)
    return layers.TimeDistributed(layers.Dense(2))(layers.LSTM(3, return_sequences=True)(target, initial_state=state))


def transformer_block(layers, tokens):
    x = embedded(layers, tokens)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True))
    return layers.Dense(4)(layers.Dense(8, "gelu")(x))


add("encoder_and_decoder", encoder_and_decoder, STEPS, MEMORY)
add("GRU_reset_before", lambda L, x: L.GRU(3, reset_after=False, recurrent_activation="hard_sigmoid")(x), STEPS)
add("LSTM_with_dropout", lambda L, x: L.LSTM(3, dropout=0.3, recurrent_dropout=0.3)(x), STEPS)
add("stacked_cells", lambda L, x: L.RNN([L.LSTMCell(3), L.GRUCell(2), L.SimpleRNNCell(4)])(x), STEPS)
add("Masking", lambda L, x: L.Bidirectional(L.LSTM(2), "ave")(L.Masking()(x)), STEPS * (TOKENS > 0)[..., None])
add("masked_pooling", lambda L, x: L.GlobalAveragePooling1D()(embedded(L, x)), TOKENS)
add("TimeDistributed", lambda L, x: L.TimeDistributed(L.Conv1D(2, 3))(x), floats(2, 3, 5, 4))
for rank in (1, 2, 3):
    add(
        f"ConvLSTM{rank}D",
        lambda L, x, rank=rank: getattr(L, f"ConvLSTM{rank}D")(2, 3, padding="same", **EVERYTHING)(x),
        floats(2, 3, *[4] * rank, 2),
    )
add("Attention", lambda L, x, y: L.Attention(use_scale=True)([x, y], return_attention_scores=True), STEPS, MEMORY)
add(
    "Attention_masked",
    lambda L, x: L.Attention(score_mode="concat")([embedded(L, x)] * 2, use_causal_mask=True),
    TOKENS,
)
add("AdditiveAttention", lambda L, x, y: L.AdditiveAttention()([x, y]), STEPS, MEMORY)
add("MultiHeadAttention", lambda L, x, y: L.MultiHeadAttention(2, 3)(x, y, return_attention_scores=True), STEPS, MEMORY)
add("MultiHeadAttention_2D", lambda L, x: L.MultiHeadAttention(2, 3, attention_axes=(1, 2))(x, x), floats(2, 3, 4, 5))
add("GroupQueryAttention", lambda L, x, y: L.GroupQueryAttention(3, 4, 2)(x, y), STEPS, MEMORY, only="keras3")
add("transformer_block", transformer_block, TOKENS)
