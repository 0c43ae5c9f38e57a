/* Describes each device once. */
#include "recorder.h"

static word number(Driver *driver, word device, uint code) { return ask_number(driver, clGetDeviceInfo, device, 0, code); }

static Span text(Driver *driver, word device, uint code)
{
    Block answer = ask_text(driver, clGetDeviceInfo, device, 0, code);
    Span kept = keep_text(answer.bytes);
    free_block(answer);
    return kept;
}

static void describe(Driver *driver, word device, Device *entry)
{
    Block version_text = ask_text(driver, clGetDeviceInfo, device, 0, CL_DEVICE_VERSION);
    int version = version_number(version_text.bytes);
    entry->version = keep_text(version_text.bytes);
    free_block(version_text);
    entry->library = keep_text(driver->path);
    entry->extensions = text(driver, device, CL_DEVICE_EXTENSIONS);
    entry->type = number(driver, device, CL_DEVICE_TYPE);
    entry->max_work_group_size = number(driver, device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    ask(driver, clGetDeviceInfo, device, 0, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof entry->max_work_item_sizes, entry->max_work_item_sizes);
    entry->max_buffer_size = number(driver, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    entry->memory = number(driver, device, CL_DEVICE_GLOBAL_MEM_SIZE);
    entry->local_memory = number(driver, device, CL_DEVICE_LOCAL_MEM_SIZE);
    entry->alignment_bits = number(driver, device, CL_DEVICE_MEM_BASE_ADDR_ALIGN);
    entry->has_images = number(driver, device, CL_DEVICE_IMAGE_SUPPORT);
    entry->max_image_size[0] = number(driver, device, CL_DEVICE_IMAGE2D_MAX_WIDTH);
    entry->max_image_size[1] = number(driver, device, CL_DEVICE_IMAGE2D_MAX_HEIGHT);
    entry->max_volume_size[0] = number(driver, device, CL_DEVICE_IMAGE3D_MAX_WIDTH);
    entry->max_volume_size[1] = number(driver, device, CL_DEVICE_IMAGE3D_MAX_HEIGHT);
    entry->max_volume_size[2] = number(driver, device, CL_DEVICE_IMAGE3D_MAX_DEPTH);
    if (version < 11) return;
    entry->c_version = text(driver, device, CL_DEVICE_OPENCL_C_VERSION);
    entry->is_integrated = number(driver, device, CL_DEVICE_HOST_UNIFIED_MEMORY);
    if (version < 12) return;
    entry->double_config = number(driver, device, CL_DEVICE_DOUBLE_FP_CONFIG);
    entry->max_image_layers = number(driver, device, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE);
    entry->max_image_buffer_size = number(driver, device, CL_DEVICE_IMAGE_MAX_BUFFER_SIZE);
    if (version < 20) return;
    entry->svm = number(driver, device, CL_DEVICE_SVM_CAPABILITIES);
    entry->has_non_uniform_groups = version < 30 || number(driver, device, CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT);
}

/* For a handle that the driver has just given or accepted. Equal cards of one platform share an entry. */
Object *described_device(Driver *driver, word handle)
{
    Object *object = living(find_object(TYPE_DEVICE, handle));
    if (!object) object = add_object(DEVICE, handle, 0);
    if (!object || object->device) return object;
    Block name = ask_text(driver, clGetDeviceInfo, handle, 0, CL_DEVICE_NAME);
    Block platform = ask_text(driver, clGetPlatformInfo, number(driver, handle, CL_DEVICE_PLATFORM), 0, CL_PLATFORM_NAME);
    int is_new;
    Device *entry = FIND(devices, mix_text(mix_text(0, name.bytes), platform.bytes), &is_new);
    if (entry && is_new) {
        entry->name = keep_text(name.bytes);
        entry->platform = keep_text(platform.bytes);
        describe(driver, handle, entry);
        publish(&entry->entry);
    }
    free_block(name);
    free_block(platform);
    object->device_handle = handle;
    object->device = (uint)NUMBER(devices, entry);
    return object;
}

/* For a handle that may be anything. */
Object *device_if_known(Driver *driver, word handle)
{
    return living(find_object(TYPE_DEVICE, handle)) ? described_device(driver, handle) : 0;
}

Device *device_entry(const Object *object) { return object && object->device ? &record->devices[object->device - 1] : 0; }
