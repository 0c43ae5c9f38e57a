/*
$report
 */
static const char *source =
$source;

$start
#define PRINT(array, format, type) \
    for (size_t i = 0; i < COUNT(array); i++) \
        printf("%s" format "%s", i ? "" : #array ": ", (type)array[i], i + 1 < COUNT(array) ? ", " : "\n")

$arrays

int main(int argc, char **argv)
{
    open_device(argc, argv);
$requirements
$print_inputs
    cl_kernel kernel = build(source, $options, "probe");

    alarm($run_seconds);
    const cl_mem_flags copy = CL_MEM_COPY_HOST_PTR;
    cl_mem arguments[$argument_count];
$create_arguments
    for (cl_uint i = 0; i < COUNT(arguments); i++)
        check(clSetKernelArg(kernel, i, sizeof(cl_mem), &arguments[i]), "clSetKernelArg");
$before_launch
    size_t items = $items, group = $group;
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL), "clEnqueueNDRangeKernel");
    check(clFinish(queue), "clFinish");
$read_result

    for (size_t i = 0; i < COUNT(found); i++)
        if (!($condition)) {
            printf("found[%zu] is $format, expected $format\n", i, ($type)found[i], ($type)expected[i]);
            finish(1, "FAULT: a value is wrong");
        }
$check_text
    finish(0, "OK");
}
