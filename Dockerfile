FROM python:3.14-slim

# cpu, or one of PyTorch's CUDA flavours, such as cu130.
ARG COMPUTE=cpu

RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 penchant \
    && install --directory --owner penchant /data

ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/source/constraints.txt
COPY constraints.txt /source/
RUN pip install --index-url "https://download.pytorch.org/whl/${COMPUTE}" --extra-index-url https://pypi.org/simple torch
COPY . /source/
# Any of "text" (the pretrained encoders), "s3" and "ray", separated by commas.
ARG EXTRAS=""
RUN if [ "$COMPUTE" != cpu ]; then EXTRAS="gpu${EXTRAS:+,$EXTRAS}"; fi && pip install "/source${EXTRAS:+[$EXTRAS]}"

ENV PENCHANT_DATA_DIR=/data NUMBA_CACHE_DIR=/data/kernels HF_HOME=/data/encoders PYTHONUNBUFFERED=1
USER penchant
WORKDIR /home/penchant
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["penchant"]
CMD ["serve", "--host", "0.0.0.0"]
