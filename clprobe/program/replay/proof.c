/* One launch of an OpenCL kernel, with its data. In this folder:
 *
 *     cc launch.c -o launch -lOpenCL && ./launch [PART OF THE NAME OF A PLATFORM OR DEVICE]
 *
 * It exits with 1 on the fault, with 0 if the result is right, and with 2 if it could not run.
 * The files beside it hold the data of the program that made the launch.
 */
$start
#define NEED(call) ((call), check(error, #call))
#define SET(index, size, value) NEED(error = clSetKernelArg(kernel, index, size, value))

static char *load(const char *name)
{
    FILE *file = fopen(name, "rb");
    if (!file) perror(name), _Exit(2);
    fseek(file, 0, SEEK_END);
    size_t size = (size_t)ftell(file);
    char *bytes = calloc(size + 1, 1);
    rewind(file);
    if (!bytes || fread(bytes, 1, size, file) != size) perror(name), _Exit(2);
    fclose(file);
    return bytes;
}

int main(int argc, char **argv)
{
    open_device(argc, argv);
    cl_kernel kernel = build(load("kernel.cl"), $options, $kernel);
$arguments

    NEED(error = clEnqueueNDRangeKernel(queue, kernel, $range, 0, NULL, NULL));
    if ((error = clFinish(queue))) printf("clFinish gave %d\n", error), finish(1, "FAULT: the launch failed");
$comparison
    finish(0, "OK");
}
