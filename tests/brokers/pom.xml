<?xml version="1.0" encoding="UTF-8"?>
<!-- Lists the jars of the Kafka broker that the tests start. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>arauto</groupId>
  <artifactId>test-kafka</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>4.4.0</version>
    </dependency>
  </dependencies>
</project>
