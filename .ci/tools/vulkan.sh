# The GLSL compiler, and lavapipe, a Vulkan driver that runs shaders on the CPU.
debian glslc mesa-vulkan-drivers libvulkan-dev
