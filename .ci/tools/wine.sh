# Windows' own CPython under Wine, with the libraries that bakein and its tests need.
debian wine wine64 gcc-mingw-w64-x86-64-win32 g++-mingw-w64-x86-64-win32

prefix=$tools/wine
cat >"$tools/bin/bakein-wine" <<END
#!/bin/sh
export WINEPREFIX="$prefix" WINEDEBUG=-all
# NumPy needs crealf, which Wine's ucrtbase lacks and conda-forge's has.
export WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe=;ucrtbase=n,b'
exec wine "\$@"
END
chmod +x "$tools/bin/bakein-wine"
windows() { "$tools/bin/bakein-wine" "$@" </dev/null 2>&1 | cat; } # Python starts only with pipes

if [ ! -e "$prefix/ready" ]; then
    rm -rf "$prefix"
    windows winecfg -v win10
    # Wine would map AUX and COM1 to this machine's serial port.
    windows reg add 'HKLM\Software\Wine\Ports' /v COM1 /d /dev/null /f
    WINEPREFIX=$prefix wineserver -w
    rm -f "$prefix"/dosdevices/com*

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
