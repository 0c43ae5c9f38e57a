"""`workloads.py NAME` is a healthy program that launches many different kernels."""

import sys

import numpy as np

RANDOM = np.random.default_rng(0)


def opencv():
    import cv2

    smooth = cv2.GaussianBlur(RANDOM.integers(0, 256, (96, 128, 3), np.uint8), (5, 5), 0)
    smooth = cv2.normalize(smooth, None, 0, 255, cv2.NORM_MINMAX)
    plain = cv2.cvtColor(smooth, cv2.COLOR_BGR2GRAY)
    colour, grey, moved = cv2.UMat(smooth), cv2.UMat(plain), cv2.UMat(np.roll(plain, 2, 1))
    floats, square = cv2.UMat(plain.astype("f") / 255), cv2.UMat(RANDOM.random((64, 64), "f"))
    box, turn = np.ones((3, 3), np.uint8), cv2.getRotationMatrix2D((60, 40), 20, 1)
    for space in ("GRAY", "HSV", "HLS", "Lab", "Luv", "XYZ", "YUV", "YCrCb", "RGB", "BGR565", "YUV_I420"):
        converted = cv2.cvtColor(colour, getattr(cv2, f"COLOR_BGR2{space}"))
        cv2.cvtColor(converted, getattr(cv2, f"COLOR_{space}2BGR", None) or cv2.COLOR_YUV2BGR_I420)
    for way in (cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_AREA):
        cv2.resize(grey, (50, 40), interpolation=way)
    (
        cv2.blur(grey, (7, 7)),
        cv2.GaussianBlur(floats, (7, 7), 0),
        cv2.medianBlur(grey, 3),
        cv2.medianBlur(grey, 5),
    )
    cv2.bilateralFilter(grey, 5, 20, 20), cv2.filter2D(floats, -1, np.ones((5, 5), "f") / 25)
    cv2.erode(grey, box), cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Laplacian(floats, -1, ksize=5)
    cv2.Canny(grey, 50, 100), cv2.threshold(grey, 100, 255, 0), cv2.equalizeHist(grey), cv2.integral(grey)
    cv2.createCLAHE().apply(grey), cv2.pyrDown(grey), cv2.pyrUp(grey), cv2.flip(grey, 1), cv2.transpose(grey)
    (
        cv2.warpAffine(grey, turn, (128, 96)),
        cv2.warpPerspective(floats, np.vstack([turn, [0, 0, 1]]), (128, 96)),
    )
    cv2.cornerHarris(floats, 3, 3, 0.04), cv2.moments(grey), cv2.copyMakeBorder(grey, 2, 2, 2, 2, 1)
    cv2.add(grey, moved), cv2.exp(floats), cv2.cartToPolar(floats, floats), cv2.inRange(grey, 10, 90)
    cv2.merge(cv2.split(colour)), cv2.minMaxLoc(floats), cv2.meanStdDev(floats), cv2.sumElems(floats)
    (
        cv2.reduce(floats, 0, cv2.REDUCE_SUM),
        cv2.repeat(grey, 2, 2),
        cv2.LUT(grey, np.arange(256, dtype="B")[::-1]),
    )
    cv2.gemm(square, square, 1, square, 1), cv2.dft(square, flags=cv2.DFT_COMPLEX_OUTPUT)
    cv2.accumulateWeighted(grey, floats, 0.5), cv2.matchTemplate(grey, cv2.UMat(plain[:8, :8].copy()), 5)
    cv2.createBackgroundSubtractorMOG2().apply(colour), cv2.FastFeatureDetector_create().detect(grey)
    cv2.calcOpticalFlowFarneback(grey, moved, None, 0.5, 1, 9, 1, 5, 1.1, 0)
    cv2.remap(grey, floats, floats, cv2.INTER_LINEAR), cv2.blendLinear(grey, moved, floats, floats)
    cv2.setIdentity(square), cv2.patchNaNs(floats), cv2.polarToCart(floats, floats), cv2.countNonZero(grey)
    cv2.calcHist([grey], [0], None, [256], [0, 256]), cv2.convertScaleAbs(floats), cv2.bitwise_not(grey)
    cv2.fastNlMeansDenoising(grey, None, 3, 3, 5), cv2.preCornerDetect(floats, 3)
    cv2.goodFeaturesToTrack(grey, 20, 0.1, 2), cv2.HoughLines(cv2.Canny(grey, 50, 100), 1, 0.1, 30)
    cv2.StereoBM_create(16, 9).compute(grey, moved), cv2.createBackgroundSubtractorKNN().apply(colour)
    for code in (cv2.COLOR_YUV2BGR_NV12, cv2.COLOR_GRAY2BGR565):
        cv2.cvtColor(grey, code)
    cv2.ocl.finish()


def pyopencl():
    import pyopencl as cl
    from pyopencl import array, clmath, clrandom

    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    first, second = (clrandom.rand(queue, 5000, "f") + 0.5 for _ in range(2))
    whole = array.arange(queue, 5000, dtype="i")
    names = "sin cos tan exp log log2 sqrt cbrt tanh sinh cosh atan asinh erf floor ceil fabs"
    names += " acos asin acosh atanh acospi asinpi atanpi tanpi tgamma logb"
    for name in f"{names} exp2 expm1 log1p log10 exp10 lgamma trunc rint round sinpi cospi erfc".split():
        getattr(clmath, name)(first)
    (
        first + second,
        first * second,
        first / second,
        first**second,
        1 / first,
        -first,
        abs(first),
        first > second,
    )
    array.maximum(first, second), array.if_positive(first - 1, first, second), array.take(first, whole)
    whole & 5, ~whole, whole.astype("f"), first.reverse(), array.cumsum(whole)
    array.sum(first), array.max(first), array.dot(first, second)
    queue.finish()


def lightgbm():
    import lightgbm

    data = RANDOM.random((500, 4))
    lightgbm.train({"device": "gpu", "max_bin": 15, "verbose": -1}, lightgbm.Dataset(data, data[:, 0]), 2)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
