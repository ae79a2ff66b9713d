/* Applies a baked, encrypted compute shader to the numbers on the command line. */
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#include "vk.h"
#include "../sample_key.h"

#define GROUP_SIZE 64 /* local_size_x in activate.comp */
#define CHECK(call) require((call) == VK_SUCCESS, #call " failed")

static void require(int holds, const char *problem)
{
    if (holds) return;
    fprintf(stderr, "%s\n", problem);
    exit(1);
}

/* This is all that bakein adds to a Vulkan program. */
static VkShaderModule load_shader(VkDevice device, const char *name)
{
    size_t size = vk_size(name);
    require(size != 0, "there is no shader of that name");
    uint32_t *code = malloc(size);
    require(code && vk_decrypt(name, sample_key, code, size) == 0, "cannot decrypt the shader");

    VkShaderModuleCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = size, .pCode = code};
    VkShaderModule module;
    CHECK(vkCreateShaderModule(device, &info, NULL, &module));
    free(code);
    return module;
}

typedef struct {
    VkPhysicalDevice hardware;
    VkDevice device;
    uint32_t queue_family;
} Gpu;

static Gpu open_first_gpu(void)
{
    Gpu gpu = {0};
    VkInstanceCreateInfo instance_info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    VkInstance instance;
    CHECK(vkCreateInstance(&instance_info, NULL, &instance));
    uint32_t count = 1;
    require(vkEnumeratePhysicalDevices(instance, &count, &gpu.hardware) >= 0 && count, "no device");

    VkQueueFamilyProperties families[16];
    count = 16;
    vkGetPhysicalDeviceQueueFamilyProperties(gpu.hardware, &count, families);
    while (!(families[gpu.queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT))
        require(++gpu.queue_family < count, "the device has no compute queue");

    float priority = 1;
    VkDeviceQueueCreateInfo queue = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
        .queueFamilyIndex = gpu.queue_family, .queueCount = 1, .pQueuePriorities = &priority};
    VkDeviceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
    CHECK(vkCreateDevice(gpu.hardware, &info, NULL, &gpu.device));
    return gpu;
}

/* Makes a buffer that both the shader and this program can reach, and returns its memory. */
static void *make_buffer(Gpu gpu, size_t size, VkBuffer *buffer)
{
    VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = size, .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
    CHECK(vkCreateBuffer(gpu.device, &info, NULL, buffer));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(gpu.device, *buffer, &needs);
    VkPhysicalDeviceMemoryProperties offered;
    vkGetPhysicalDeviceMemoryProperties(gpu.hardware, &offered);

    VkFlags shared = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1)
           || (offered.memoryTypes[type].propertyFlags & shared) != shared)
        require(++type < offered.memoryTypeCount, "the device shares no memory");

    VkMemoryAllocateInfo allocation = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
        .allocationSize = needs.size, .memoryTypeIndex = type};
    VkDeviceMemory memory;
    void *mapped;
    CHECK(vkAllocateMemory(gpu.device, &allocation, NULL, &memory));
    CHECK(vkBindBufferMemory(gpu.device, *buffer, memory, 0));
    CHECK(vkMapMemory(gpu.device, memory, 0, size, 0, &mapped));
    return mapped;
}

/* Returns a descriptor set that has the buffer at binding 0, and gives its layout too. */
static VkDescriptorSet describe_buffer(Gpu gpu, VkBuffer buffer, VkDescriptorSetLayout *layout)
{
    VkDescriptorType type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    VkDescriptorSetLayoutBinding binding = {
        .descriptorType = type, .descriptorCount = 1, .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT};
    VkDescriptorSetLayoutCreateInfo layout_info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = 1, .pBindings = &binding};
    CHECK(vkCreateDescriptorSetLayout(gpu.device, &layout_info, NULL, layout));

    VkDescriptorPoolSize pool_size = {.type = type, .descriptorCount = 1};
    VkDescriptorPoolCreateInfo pool_info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
        .maxSets = 1, .poolSizeCount = 1, .pPoolSizes = &pool_size};
    VkDescriptorSetAllocateInfo allocation = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorSetCount = 1, .pSetLayouts = layout};
    VkDescriptorSet set;
    CHECK(vkCreateDescriptorPool(gpu.device, &pool_info, NULL, &allocation.descriptorPool));
    CHECK(vkAllocateDescriptorSets(gpu.device, &allocation, &set));

    VkDescriptorBufferInfo whole = {.buffer = buffer, .range = VK_WHOLE_SIZE};
    VkWriteDescriptorSet write = {
        .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
        .dstSet = set, .descriptorCount = 1, .descriptorType = type, .pBufferInfo = &whole};
    vkUpdateDescriptorSets(gpu.device, 1, &write, 0, NULL);
    return set;
}

static VkCommandBuffer begin_commands(Gpu gpu)
{
    VkCommandPoolCreateInfo pool_info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = gpu.queue_family};
    VkCommandBufferAllocateInfo allocation = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandBufferCount = 1};
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkCommandBuffer commands;
    CHECK(vkCreateCommandPool(gpu.device, &pool_info, NULL, &allocation.commandPool));
    CHECK(vkAllocateCommandBuffers(gpu.device, &allocation, &commands));
    CHECK(vkBeginCommandBuffer(commands, &begin));
    return commands;
}

/* Runs the commands, and waits until this program can read what they wrote. */
static void finish_commands(Gpu gpu, VkCommandBuffer commands)
{
    VkMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT, .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT,
                         0, 1, &barrier, 0, NULL, 0, NULL);
    CHECK(vkEndCommandBuffer(commands));

    VkSubmitInfo submit = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
    VkQueue queue;
    vkGetDeviceQueue(gpu.device, gpu.queue_family, 0, &queue);
    CHECK(vkQueueSubmit(queue, 1, &submit, VK_NULL_HANDLE));
    CHECK(vkQueueWaitIdle(queue));
}

static void run_shader(Gpu gpu, VkShaderModule shader, VkBuffer buffer, uint32_t count)
{
    VkDescriptorSetLayout set_layout;
    VkDescriptorSet set = describe_buffer(gpu, buffer, &set_layout);
    VkPipelineLayoutCreateInfo layout_info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = 1, .pSetLayouts = &set_layout};
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = shader, .pName = "main"}};
    VkPipeline pipeline;
    CHECK(vkCreatePipelineLayout(gpu.device, &layout_info, NULL, &info.layout));
    CHECK(vkCreateComputePipelines(gpu.device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));

    VkCommandBuffer commands = begin_commands(gpu);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, info.layout, 0, 1, &set, 0, NULL);
    vkCmdDispatch(commands, (count + GROUP_SIZE - 1) / GROUP_SIZE, 1, 1);
    finish_commands(gpu, commands);
}

int main(int argc, char **argv)
{
    require(argc > 2, "usage: activate gelu|silu NUMBER...");
    uint32_t count = (uint32_t)argc - 2;
    Gpu gpu = open_first_gpu();
    VkBuffer buffer;
    float *values = make_buffer(gpu, count * sizeof(float), &buffer);
    for (uint32_t i = 0; i < count; i++) values[i] = strtof(argv[i + 2], NULL);

    run_shader(gpu, load_shader(gpu.device, argv[1]), buffer, count);
    for (uint32_t i = 0; i < count; i++) printf("%.7g\n", values[i]);
    return 0; /* which frees all of Vulkan's objects */
}
