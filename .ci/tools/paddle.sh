if [ ! -x "$tools/bin/paddle-lite-python" ]; then
    # Paddle-Lite has no wheel for Python 3.11, and with NumPy 2 its results are silently wrong.
    micromamba create -y -q -p "$tools/lite" -c conda-forge python=3.10 pip
    "$tools/lite/bin/python" -m pip install --quiet paddlelite==2.13rc0 'numpy<2'
    expose paddle_lite_opt "$tools/lite/bin/paddle_lite_opt"
    expose paddle-lite-python "$tools/lite/bin/python"
fi
