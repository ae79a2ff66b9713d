# Kernel Tuner, for the tuning example and as the peer of the benchmarks. It runs kernels on PoCL.
debian pocl-opencl-icd ocl-icd-opencl-dev
if [ ! -x "$tools/bin/kernel-tuner-python" ]; then
    python3 -m venv "$tools/kernel-tuner"
    "$tools/kernel-tuner/bin/python" -m pip install --quiet kernel_tuner==1.5.0 pyopencl
    expose kernel-tuner-python "$tools/kernel-tuner/bin/python"
fi
