# ONNX Runtime's C library and header, for the example that loads an encrypted model.
if [ ! -d "$tools/onnxruntime/include" ]; then
    micromamba create -y -q -p "$tools/onnxruntime" -c conda-forge 'onnxruntime-cpp=*=*cpu'
fi
