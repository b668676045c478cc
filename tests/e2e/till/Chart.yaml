apiVersion: v2
name: till
description: Two nearly idle services, whose values the plan rewrites.
version: 1.0.0
