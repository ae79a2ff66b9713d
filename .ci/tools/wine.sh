# Windows' own CPython under Wine, and the compilers that make programs for Windows.
# Without the preloader, a process now and then finds its addresses taken and cannot start.
debian wine wine64 wine64-preloader gcc-mingw-w64-x86-64-win32 g++-mingw-w64-x86-64-win32

prefix=$tools/windows
cat >"$tools/bin/bakein-wine" <<END
#!/usr/bin/env bash
# Runs a Windows program.
export WINEPREFIX="$prefix" WINEDEBUG=-all WINEPATH='C:\py;C:\py\Scripts'
# NumPy needs crealf, which Wine's ucrtbase lacks and conda-forge's has. The mount manager would
# map AUX and COM1 to this machine's serial port, and it makes every stat several times slower.
export WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe,mountmgr.sys=;ucrtbase=n,b'
ulimit -f $((4 << 20)) # Wine has no sparse files, so a careless test could fill the disk
# Wine's server and services outlive the program, and would hold its pipes open. So they start
# first, with no streams, and stay until they have been idle for half an hour.
flock --close "$prefix" sh -c 'wineserver -p1800 && wine cmd /c exit' </dev/null &>/dev/null
exec wine "\$@"
END
chmod +x "$tools/bin/bakein-wine"
windows() { : | "$tools/bin/bakein-wine" "$@" 2>&1 | cat; } # Python starts only with pipes

if [ ! -e "$prefix/ready" ]; then
    rm -rf "$prefix"
    mkdir "$prefix"
    windows winecfg -v win10

    python=$prefix/drive_c/py
    micromamba create -y -q -p "$python" --platform win-64 -c conda-forge python=3.12
    rm -rf "$python/lib" "$python/bin" # they would hide Lib/

    # Three things that Wine 8 lacks: WMI, CopyFile2, and the random numbers of Rust's wheels.
    rm "$python/DLLs/_wmi.pyd"
    echo 'import _winapi; del _winapi.CopyFile2' >"$python/Lib/site-packages/wine.pth"
    x86_64-w64-mingw32-gcc -shared -x c - -ladvapi32 -o "$python/bcryptprimitives.dll" <<'END'
unsigned char SystemFunction036(void *, unsigned long);
__declspec(dllexport) int ProcessPrng(void *to, unsigned long long n) { return SystemFunction036(to, n); }
END
    windows 'C:\py\python.exe' -m ensurepip
    touch "$prefix/ready"
fi
