# The container image that the `openface` stream runs unless it is given another, or a local program.
# It is the usual community image, of OpenFace 2.0.x.
# OpenFace's licence allows non-commercial research only, and no redistribution.
image: docker://algebr/openface:latest
program: /home/openface-build/build/bin/FeatureExtraction
