float gelu(float x) {
    return 0.5 * x * (1.0 + tanh(0.7978845608 * (x + 0.044715 * x * x * x)));
}

float silu(float x) {
    return x / (1.0 + exp(-x));
}
