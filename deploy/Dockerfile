# From the repository's root: docker build -f deploy/Dockerfile -t search-broker .

FROM python:3.13-slim AS build
# For example --build-arg EXTRAS=otel,aws
ARG EXTRAS=""
WORKDIR /source
COPY . .
RUN python -m venv --without-pip /opt/search-broker \
 && pip --python /opt/search-broker/bin/python install --no-cache-dir \
        --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.13-slim
COPY --from=build /opt/search-broker /opt/search-broker
ENV PATH=/opt/search-broker/bin:$PATH
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 8080
ENTRYPOINT ["search-broker"]
# On this address it refuses to start unless the file has api_keys or behind_gateway.
CMD ["serve", "-c", "/etc/search-broker/broker.yaml", "--host", "0.0.0.0"]
